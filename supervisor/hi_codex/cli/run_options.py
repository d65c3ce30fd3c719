"""The options of a run that `run` and `batch` both take."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from hi_codex.cli.options import ConfigFile, Directory, Text, option, with_trust
from hi_codex.cli.output import confirm, on_terminal, warn
from hi_codex.codex.flags import Flag, merged, parse_flags
from hi_codex.codex.user_config import would_be_read_only
from hi_codex.config.document import checked
from hi_codex.config.load import KEYS
from hi_codex.run.launch.opening import Request

Texts = list[str] | None


class RunOptions(msgspec.Struct):
    model: Annotated[
        Text, option("--model", "-m", value="NAME", about="Have Codex use this model.")
    ] = None
    sandbox: Annotated[
        Text,
        option(
            "--sandbox",
            "-s",
            value="MODE",
            about="Choose Codex's sandbox: read-only, workspace-write or danger-full-access.",
        ),
    ] = None
    overrides: Annotated[
        Texts,
        option(
            "-c",
            value="KEY=VALUE",
            about="Override a value in Codex's config.toml. It can be repeated.",
        ),
    ] = None
    profile: Annotated[
        Text,
        option("--profile", "-p", value="NAME", about="Use this profile from Codex's settings."),
    ] = None
    writable: Annotated[
        Texts,
        option(
            "--add-dir",
            value="DIR",
            about="Let Codex write in this folder too. It can be repeated.",
        ),
    ] = None
    images: Annotated[
        Texts,
        option(
            "--image",
            "-i",
            value="FILE",
            about="Attach an image to the message. It can be repeated.",
        ),
    ] = None
    directory: Directory = None
    config: ConfigFile = None
    until: Annotated[
        Texts,
        option(
            "--until",
            value="COMMAND",
            about="Keep working until this shell command passes. It can be repeated.",
        ),
    ] = None
    max_turns: Annotated[
        int | None,
        option(
            "--max-turns",
            value="N",
            about="Stop after this many turns. With --until, the default is 20.",
        ),
    ] = None
    max_cost: Annotated[
        Text,
        option(
            "--max-cost",
            value="DOLLARS",
            about="Stop when the run, or the whole batch, has cost this much at API prices.",
        ),
    ] = None
    max_wait: Annotated[
        Text,
        option(
            "--max-wait",
            value="TIME",
            about="Wait at most this long for a usage limit. The default is 24h, or 10m in CI.",
        ),
    ] = None
    patience: Annotated[
        Text,
        option(
            "--patience",
            value="TIME",
            about="Give up on an outage after this long. The default is --max-time, or 12h.",
        ),
    ] = None
    on_question: Annotated[
        Text,
        option(
            "--on-question",
            value="stop|assume",
            about="When Codex asks a question, stop for your answer (the default), or have it "
            "make an assumption and go on.",
        ),
    ] = None
    protect: Annotated[
        Texts,
        option(
            "--protect",
            value="GLOB",
            about="Undo Codex's changes to these files before each check. It can be repeated.",
        ),
    ] = None
    check_first: Annotated[
        bool | None,
        option(
            "--check-first/--no-check-first",
            about="Run the checks before the work too, as is the default.",
        ),
    ] = None
    review: Annotated[
        bool | None,
        option(
            "--review/--no-review", about="Have a fresh Codex session review the diff at the end."
        ),
    ] = None
    reserve: Annotated[
        Text,
        option(
            "--reserve",
            value="N%",
            about="Pause to leave this share of each usage limit for your own use.",
        ),
    ] = None
    fallback_model: Annotated[
        Texts,
        option(
            "--fallback-model",
            value="NAME",
            about="Switch to this model when the chosen one is at capacity. It can be repeated.",
        ),
    ] = None
    relay: Annotated[
        bool | None,
        option("--relay/--no-relay", about="Go on in a fresh session before the context fills."),
    ] = None

    def codex_flags(self, after_dashes: Sequence[str]) -> list[Flag]:
        values: dict[str, Sequence[object]] = {
            "--image": self.images or (),
            "--config": self.overrides or (),
            "--add-dir": self.writable or (),
            "--profile": [self.profile],
            "--model": [self.model],
            "--sandbox": [self.sandbox],
            "--cd": [self.directory],
        }
        own = [f"{name}={one}" for name in values for one in values[name] if one is not None]
        return merged(parse_flags(own, Path.cwd()), parse_flags(after_dashes, Path.cwd()))

    def request(self, for_codex: Sequence[str], own: Mapping[str, tuple[str, object]]) -> Request:
        """Build the request. `own` has the setting and value of this command's own options."""
        given = {
            "--until": ("until", self.until or None),
            "--max-turns": ("budget.maxTurns", self.max_turns),
            "--max-cost": ("budget.maxCost", self.max_cost),
            "--max-wait": ("budget.maxWait", self.max_wait),
            "--patience": ("retry.patience", self.patience),
            "--on-question": ("onQuestion", self.on_question),
            "--protect": ("protect", self.protect or None),
            "--check-first": ("checkFirst", self.check_first),
            "--review": ("review", self.review),
            "--reserve": ("reserve", self.reserve),
            "--fallback-model": ("fallbackModels", self.fallback_model or None),
            "--relay": ("handoff.relay", self.relay),
            **own,
        }
        return Request(
            flags=self.codex_flags(for_codex),
            options={
                key: checked(KEYS[key], value, name)
                for name, (key, value) in given.items()
                if value is not None
            },
            config_file=self.config,
            vet=with_trust,
        )


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of `RunOptions` in place of the command's parameter `shared`."""
    fields = inspect.signature(RunOptions).parameters

    @functools.wraps(command)
    def with_fields(**given: Any) -> None:
        shared = RunOptions(**{name: given.pop(name) for name in fields})
        command(**given, shared=shared)

    parameters = [
        one.replace(kind=one.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for one in (fields.values() if own.name == "shared" else [own])
    ]
    with_fields.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_fields.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_fields


def flags_for_writing(flags: Sequence[Flag], workspace: Path) -> list[Flag]:
    """If no sandbox is chosen, offer the one in which Codex can write."""
    if not would_be_read_only(flags, workspace):
        return []
    problem = "No sandbox is chosen, so Codex would be read-only and could change no file."
    if not on_terminal():
        warn(f"{problem} Pass `-s workspace-write` to let it.")
        return []
    if confirm(f"{problem}\nLet it write in this workspace (-s workspace-write)?", default=True):
        return [Flag("--sandbox", "workspace-write")]
    return [Flag("--sandbox", "read-only")]
