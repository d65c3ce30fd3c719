"""`hi-codex doctor`: whether a run would work here, without spending a token."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import typer

from hi_codex.channels import absence_of, masker, reaches_user, routes
from hi_codex.cli.options import AsJson, ConfigFile, Directory
from hi_codex.cli.output import say, say_json
from hi_codex.codex.flags import Flag, parse_flags
from hi_codex.codex.program import TESTED_VERSIONS, codex_command, codex_environment, find_codex
from hi_codex.codex.sandbox import FULL_ACCESS, find_bubblewrap, sandbox_of
from hi_codex.codex.user_config import provider, would_be_read_only
from hi_codex.config.load import Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.integrate.diagnosis import diagnose
from hi_codex.paths import repository_root
from hi_codex.process import bubblewrap, sleep
from hi_codex.process.exposure import refusals
from hi_codex.text import one_line
from hi_codex_notifiers.channel import SetupError

OK, WARN, FAIL = "ok", "warn", "FAIL"
Finding = tuple[str, str, str]  # verdict, topic, detail


def doctor(directory: Directory = None, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Check Codex, its version and sign-in, the settings, the channels and the hooks."""
    findings: list[Finding] = []
    try:
        settings = load_settings(directory or Path.cwd(), file=config)
        flags = parse_flags(settings.config.codex_args, settings.directory)
        findings += _settings(settings)
    except HiCodexError as error:
        findings.append((FAIL, "config", str(error)))
        settings, flags = Settings(Path.cwd()), []
    findings += [*_codex(settings, flags), *_workspace(settings, flags), *_channels(settings)]
    findings += [*_sleep(settings), *_safety(settings, flags)]
    findings += [(OK if well else WARN, "install", text) for well, text in diagnose()]
    mask = masker(settings)
    if as_json:
        say_json([{"verdict": v.lower(), "topic": t, "detail": mask(d)} for v, t, d in findings])
    else:
        for verdict, topic, detail in findings:
            say(f"{verdict:5} {topic:10} {mask(detail)}")
    raise typer.Exit(1 if any(verdict == FAIL for verdict, _, _ in findings) else 0)


def _settings(settings: Settings) -> Iterator[Finding]:
    yield OK, "config", ", ".join(dict.fromkeys(settings.sources.values())) or "defaults alone"
    yield from ((WARN, "config", warning) for warning in settings.warnings)
    try:
        settings.require_trust()
    except HiCodexError as error:
        yield FAIL, "config", str(error)


def _codex(settings: Settings, flags: list[Flag]) -> Iterator[Finding]:
    try:
        codex = find_codex(settings)
        version = _ask(*codex_command(codex), "--version")[1]
        signed_in, account = _ask(*codex_command(codex), "login", "status")
    except (HiCodexError, OSError, subprocess.SubprocessError) as error:
        yield FAIL, "codex", str(error)
        return
    oldest, newest = TESTED_VERSIONS
    found = re.search(r"(\d+)\.(\d+)\.\d+", version)
    if found and oldest <= (int(found[1]), int(found[2])) <= newest:
        yield OK, "codex", f"{version}, at {codex}"
    else:
        tested = " to ".join(f"{major}.{minor}" for major, minor in TESTED_VERSIONS)
        yield WARN, "codex", f"{version or codex} is outside the tested range, {tested}."
    if "Error loading" in account:
        yield FAIL, "codex", f"{account} Correct Codex's config.toml."
    elif signed_in:
        yield OK, "sign-in", account
    elif name := provider(flags):
        yield OK, "sign-in", f'not checked: Codex uses your provider "{name}"'
    elif os.environ.get("CODEX_API_KEY"):
        yield OK, "sign-in", "by $CODEX_API_KEY"
    else:
        yield FAIL, "sign-in", "Codex is not signed in. Run `codex login`."


def _ask(*command: str) -> tuple[bool, str]:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=codex_environment(),
        timeout=20,
    )
    words = re.sub(r"(?m)^WARNING.*", "", done.stdout or done.stderr)
    return done.returncode == 0, one_line(words, 300)


def _workspace(settings: Settings, flags: list[Flag]) -> Iterator[Finding]:
    if repository_root(settings.workspace):
        yield OK, "workspace", str(settings.workspace)
    else:
        yield WARN, "workspace", f"{settings.workspace} is not in a git repository (`git init`)."
    if would_be_read_only(flags, settings.workspace):
        yield WARN, "sandbox", "Codex would be read-only here. Run `hi-codex init`."


def _safety(settings: Settings, flags: list[Flag]) -> Iterator[Finding]:
    workspace = settings.workspace
    sandbox = sandbox_of(flags, workspace)
    writable = [workspace, *sandbox.writable_folders(workspace)]
    yield from ((WARN, "safety", text) for text in refusals(workspace, writable))
    if not settings.config.confine_checks:
        yield WARN, "safety", "The checks run the agent's code with your rights (confineChecks)."
    with contextlib.suppress(HiCodexError):  # a missing Codex is a finding of its own
        program = sandbox.mode != FULL_ACCESS and find_bubblewrap(find_codex(settings))
        box = program and bubblewrap.Box(program, sockets=True)
        if box and (problem := bubblewrap.run(box, ":", env=codex_environment())[1]):
            yield FAIL, "sandbox", f"No sandbox can start on this machine: {one_line(problem, 300)}"


def _channels(settings: Settings) -> Iterator[Finding]:
    for route in routes(settings):
        try:
            route.open()
        except SetupError as error:
            yield FAIL, "channel", str(error)
            continue
        absence = absence_of(route)
        yield WARN if absence else OK, "channel", f"{route.name}: {absence or route.description}"
    if reaches_user(settings):
        yield OK, "channel", "nothing was sent; `hi-codex notify-test` tries each"
    else:
        yield WARN, "channel", "Nothing tells you when a run ends. `hi-codex init` adds a channel."


def _sleep(settings: Settings) -> Iterator[Finding]:
    if not (settings.config.keep_awake and sleep.can_sleep()):
        return
    if means := sleep.try_keeping_awake():
        yield OK, "sleep", f"a run keeps the machine awake through {means}"
    else:
        yield WARN, "sleep", sleep.CANNOT_KEEP_AWAKE
