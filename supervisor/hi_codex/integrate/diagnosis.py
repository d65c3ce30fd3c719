"""What is installed, and whether it works, for `doctor` and each --show."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from hi_codex.codex.hooks import HOOKS_FILE, HookListing, list_hooks
from hi_codex.codex.program import find_codex
from hi_codex.config.load import load_settings
from hi_codex.errors import HiCodexError
from hi_codex.integrate.codex_hook import ENTRY_POINT, CodexHook, hook_command
from hi_codex.integrate.features import FEATURES, Feature
from hi_codex.integrate.installer import Change, fault_of, installed_features, read_state

Finding = tuple[bool, str]  # whether all is well, and a line that says how things are


def diagnose() -> list[Finding]:
    """Report Codex's features and any other that is installed, with each hook's trust."""
    try:
        installed = installed_features()
    except HiCodexError as error:
        return [(False, str(error))]
    findings, listing_of = [], functools.cache(_ask_codex)
    for_codex = [feature for feature in FEATURES.values() if feature.events]
    for feature in dict.fromkeys([*for_codex, *installed]):
        found = [finding for _, finding in inspect(feature, listing_of)]
        if not found:
            found = [(True, f"off (`hi-codex setup` or `{feature.command} --enable` turns it on)")]
        elif not feature.enabled:
            found = [(False, f"half installed. Run `{feature.command} --enable` or `--disable`.")]
        findings += [(well, f"{feature.name}: {text}") for well, text in found]
    return findings


def inspect(
    feature: Feature, listing_of: Callable[[Path], HookListing] | None = None
) -> list[tuple[Change, Finding]]:
    listing_of = listing_of or functools.cache(_ask_codex)
    findings = []
    for change in read_state().changes.get(feature.name, []):
        if fault := fault_of(change):
            well, verdict = False, f"{fault}. Run `{feature.command} --enable`."
        elif not isinstance(change, CodexHook):
            well, verdict = True, "installed"
        elif _without_option(change.command) != _without_option(hook_command()):
            well, verdict = False, f"calls another hi-codex. Run `{feature.command} --enable`."
        else:
            well, verdict = _trust(change, listing_of)
            if well and change.command != hook_command() and " -P " in change.command:
                verdict += f", but it obeys PYTHONPATH until you run `{feature.command} --enable`"
        findings.append((change, (well, f"{change.label} in {change.path}: {verdict}")))
    return findings


def _without_option(command: str) -> str:
    """Drop Python's option from a hook's command, as release 0.1.0 installed another."""
    return re.sub(rf" -\w+(?={ENTRY_POINT})", "", command)


def _ask_codex(home: Path) -> HookListing:
    return list_hooks(find_codex(load_settings(Path.cwd())), home)


def _trust(hook: CodexHook, listing_of: Callable[[Path], HookListing]) -> Finding:
    try:
        listing = listing_of(Path(hook.path).parent)
    except HiCodexError as error:
        return False, f"trust unknown: {error}"
    for listed in listing.hooks:
        if (
            listed.event_name.lower() == hook.event.lower()
            and os.path.realpath(listed.source_path) == os.path.realpath(hook.path)
            and ENTRY_POINT in (listed.command or "")
        ):
            status = listed.trust_status if listed.enabled else "switched off"
            if status in ("trusted", "managed"):
                return True, status
            return False, f"{status}, so Codex skips it. Start `codex` and allow it in /hooks."
    if warning := next((each for each in listing.warnings if HOOKS_FILE in each), None):
        return False, f"not loaded. Codex says: {warning}"
    return True, "not run by this Codex, which lacks the event or has hooks switched off"
