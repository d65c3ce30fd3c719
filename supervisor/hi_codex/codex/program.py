"""The Codex program: where it is, how it is called, and what it may inherit."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from hi_codex.codex.flags import Flag
from hi_codex.codex.writable import distrust_writable
from hi_codex.config.load import KEYS, Settings
from hi_codex.errors import HiCodexError
from hi_codex.process.agent_folders import can_be_avoided, own_environment, own_program
from hi_codex.process.programs import safe_environment

TESTED_VERSIONS = ((0, 130), (0, 177))

_OWN_SECRETS = {key.env for key in KEYS.values() if key.secret} | {"TREE_HOLE_API_KEY"}


def find_codex(settings: Settings) -> str:
    """Find Codex. A path is used as given, and a name is sought outside the agent's folders."""
    distrust_writable(settings)
    name = settings.config.codex_bin
    if Path(name).name == name:
        found = own_program(name)
    else:
        found = shutil.which(str(settings.directory / Path(name).expanduser()))
    if found:
        codex_command(found)  # a missing interpreter is reported before the run starts
        return str(Path(found).absolute())
    if name == "codex":
        with contextlib.suppress(ImportError):
            from codex_cli_bin import bundled_codex_path

            return str(bundled_codex_path())
    if Path(name).name == name and (passed_over := shutil.which(name)):
        raise HiCodexError(
            f"The only Codex on PATH is {passed_over}, which the agent could replace. Install one "
            "elsewhere, or accept that by giving its whole path in $CODEX_BIN."
        )
    if name != "codex":
        source = settings.sources["codexBin"]
        raise HiCodexError(f'Codex was not found at "{name}". Correct codexBin in {source}.')
    raise HiCodexError(
        "Codex was not found on PATH. Install it with `npm install -g @openai/codex` or "
        "`pip install openai-codex-cli-bin`, or name it in $CODEX_BIN."
    )


def codex_command(codex: str) -> list[str]:
    """Return the command that starts Codex. For npm's script, we choose a trusted `node`."""
    try:
        with Path(codex).open("rb") as program:
            first_line = program.readline(256)
    except OSError:
        return [codex]  # starting it will report the fault
    if not (by_name := re.fullmatch(rb"#! */usr/bin/env +(\w[\w.-]*)\s*", first_line)):
        return [codex]
    if not (interpreter := own_program(name := by_name[1].decode())):
        raise HiCodexError(
            f"{codex} needs `{name}`, which is not on PATH outside the folders that the agent can "
            "write. Install it elsewhere, or run `pip install openai-codex-cli-bin`."
        )
    return [interpreter, codex]


def exec_command(codex: str, flags: Sequence[Flag], session_id: str | None = None) -> list[str]:
    """Build `codex exec`, with its message on stdin. `resume` refuses flags that follow it."""
    resume = ["resume", session_id] if session_id else []
    return [*codex_command(codex), "exec", "--json", *map(str, flags), *resume, "-"]


def child_environment() -> dict[str, str]:
    """Make the environment of the user's commands. It lacks our secrets and disables our hooks."""
    inherited = {name: value for name, value in os.environ.items() if name not in _OWN_SECRETS}
    return inherited | {"HI_CODEX_CHILD": "1"}


def codex_environment() -> dict[str, str]:
    """Make the environment of a Codex that runs no command of the agent's."""
    return own_environment(child_environment())


def split_environment(
    environment: Mapping[str, str], workspace: Path
) -> tuple[dict[str, str], dict[str, str]]:
    """Return what is safe outside a sandbox, and the variables to put back inside it.

    Codex runs `git` and other programs from its own PATH, where the agent could plant one.
    """
    if can_be_avoided(workspace):
        safe = safe_environment(workspace, inherited=environment)
    else:
        safe = own_environment(environment)
    return safe, {name: value for name, value in environment.items() if safe.get(name) != value}
