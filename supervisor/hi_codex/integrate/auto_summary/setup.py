"""What auto-summary installs."""

import contextlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from hi_codex.channels import tree_hole_credentials
from hi_codex.config.load import user_file
from hi_codex.edits.changes import Block, OwnFile
from hi_codex.edits.settings_text import Switch
from hi_codex.edits.user_files import is_writable
from hi_codex.errors import HiCodexError
from hi_codex.integrate.auto_summary.shells import Shell
from hi_codex.integrate.auto_summary.triggers import FEATURE, VERSION
from hi_codex.integrate.codex_hook import codex_hooks
from hi_codex.integrate.installer import Change, fault_of
from hi_codex.process.python import installed_command


def changes_for(shells: Sequence[Shell]) -> list[Change]:
    """List the changes to install. The rc blocks come last, after all that they need."""
    return [*map(_wrapper, shells), *codex_hooks(FEATURE), *map(_block, shells)]


def tree_hole_switch() -> Switch | None:
    """Return the change that turns Tree Hole on, if it has credentials and is waiting for that."""
    switch = Switch(str(user_file()), "notify", ("treeHole", "tree_hole"))
    with contextlib.suppress(HiCodexError):  # damaged credentials are no reason not to install
        if tree_hole_credentials() and is_writable(user_file().resolve()) and fault_of(switch):
            return switch
    return None


def manual_steps(name: str) -> str:
    return (
        f'There is no wrapper for the shell "{name}", so nothing was changed. By hand:\n'
        f"  1. Run `{FEATURE.command} --enable --shell bash`. Its hooks work in every shell.\n"
        "  2. Start Codex and trust them in /hooks.\n"
        f"  3. For Codex without hooks, define `codex` in {name} to run bash's wrapper:\n"
        f'     bash -c \'. "$0"; codex "$@"\' {Path(FEATURE.folder, "codex.sh")} ARGUMENTS'
    )


def _wrapper(shell: Shell) -> OwnFile:
    text = files(__package__).joinpath("wrappers", shell.wrapper).read_text(encoding="utf-8")
    python, *arguments = installed_command("hook", "--wrapper", str(VERSION))
    text = text.replace("@ENTRY@", " ".join(arguments))
    text = text.replace("@PYTHON@", shell.quote(python))
    return OwnFile(_wrapper_path(shell), "the `codex` function", text)


def _block(shell: Shell) -> Block:
    # In an rc file with CRLF, the comment also keeps the CR out of the command.
    line = f"{shell.loader.format(shell.quote(_wrapper_path(shell)))}  # wraps `codex`"
    return Block(str(shell.rc_file()), FEATURE.name, line, VERSION)


def _wrapper_path(shell: Shell) -> str:
    return str(Path(FEATURE.folder, shell.wrapper))
