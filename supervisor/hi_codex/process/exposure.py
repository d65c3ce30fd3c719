"""What the user's next command would load from the folders that a run lets the agent write."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hi_codex.paths import codex_home, config_dir, real_path, state_dir

# These act before the first line of a Python program, so no code of ours can undo them.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH", "DYLD_INSERT_LIBRARIES")
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX")


def trusted_within(writable: Sequence[Path], codex: Path) -> list[Path]:
    """List what must be read-only in the writable folders, as it is run with the user's rights.

    One of the folders themselves is left out, since the user has named it as writable.
    """
    on_path = filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep))
    own = (*_installation(), state_dir(), config_dir(), codex_home(), Path.home())
    trusted = {*map(real_path, (*own, *_codex_files(codex), *map(Path, on_path)))}
    inside = [path for path in trusted - {*writable} if _is_within(path, writable)]
    return sorted(
        path
        for path in inside
        if os.path.exists(path) and not _is_within(path.parent, inside, except_in=writable)  # noqa: PTH110
    )


def folders_above(paths: Iterable[Path], writable: Sequence[Path]) -> list[Path]:
    """List the folders that the agent could rename, to put something else in a path's place."""
    paths = list(paths)
    above = {at for path in paths for at in path.parents if _is_within(at, writable)}
    return sorted(at for at in above - {*writable} if not _is_within(at, paths, except_in=writable))


def refusals(workspace: Path, writable: Sequence[Path]) -> Iterator[str]:
    """Describe each way out of the sandbox that a read-only folder cannot close.

    `workspace` is the user's own checkout, which is not writable for a run in a worktree.
    """
    if workspace in writable and real_path(Path.home()).is_relative_to(workspace):
        yield (
            f"The workspace {workspace} holds your home folder, so the agent could change your "
            "shell's startup files. Work in a project's folder."
        )
    for name in (*_LOADER_VARIABLES, *(() if sys.flags.ignore_environment else _PYTHON_VARIABLES)):
        value = os.environ.get(name)
        for entry in value.split(os.pathsep) if value else ():
            is_path = name != "LD_PRELOAD" or "/" in entry  # a bare name is one of the system's
            if is_path and _is_within(real_path(workspace / entry), writable):
                yield (
                    f'{name} holds "{entry}", where the agent could plant code that your next '
                    "hi-codex command would load. Take that entry out, and set the variable "
                    "in the check or in Codex's `shell_environment_policy.set` instead."
                )
    installed = [*map(real_path, _installation())]
    if _is_within(installed[0], writable):  # then we cannot clean our import path
        imported = (real_path(Path(entry)) for entry in sys.path[1:])
        for path in (*installed, *imported):
            is_covered = path not in writable and _is_within(path, installed)
            if _is_within(path, writable) and not is_covered:
                yield (
                    f"The Python that runs hi-codex imports from {path}, which the agent can "
                    "write. Add --worktree, or install hi-codex with `pipx` or `uv tool`."
                )


def _installation() -> list[Path]:
    """List the Python environment, and then the folders from which our packages are imported."""
    ours = (entry for entry in sys.path if Path(entry, "hi_codex_notifiers").is_dir())
    return [*map(Path, (sys.prefix, sys.base_prefix, *ours)), Path(__file__).parents[2]]


def _codex_files(codex: Path) -> Iterator[Path]:
    """Yield Codex and what it comes with, which npm spreads over `node_modules`."""
    real = real_path(codex)
    packages = re.match(r".*?[/\\](node_modules|codex_cli_bin)(?=[/\\])", str(real))
    yield Path(packages[0]) if packages else real
    if codex.is_symlink():
        yield codex.parent


def _is_within(path: Path, folders: Sequence[Path], except_in: Sequence[Path] = ()) -> bool:
    """Return whether the nearest of all these folders around the path is one of `folders`."""
    return _depth_within(path, folders) >= max(1, _depth_within(path, except_in))


def _depth_within(path: Path, folders: Sequence[Path]) -> int:
    """Count the parts of the nearest folder around the path, or return 0 if there is none."""
    whole = os.path.normcase(path).rstrip(os.sep) + os.sep  # much faster than `Path.parents`
    around = (
        at for at in folders if whole.startswith(os.path.normcase(at).rstrip(os.sep) + os.sep)
    )
    return max((len(at.parts) for at in around), default=0)
