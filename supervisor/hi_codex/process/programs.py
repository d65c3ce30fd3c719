"""Finding the programs that hi-codex runs, outside the folders that the agent can write.

Every function here needs the workspace, and adds to it the repository around it, the temporary
folders and all that `declare_writable` has been told. A caller cannot ask for less.
"""

# This runs before each git call, and `pathlib` would be much slower than `os.path`.
# ruff: noqa: PTH111, PTH115, PTH116, PTH118, PTH120
import dataclasses
import functools
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_MOST_LINKS = 40  # as in Linux
# Our programs start these by name, so a folder where one leads to the agent is left off PATH.
_STARTED_BY_NAME = (
    *("git", "git-lfs", "gh", "ssh", "ssh-keygen", "gpg", "less", "cat"),
    *("sh", "bash", "python", "python3", "node", "perl"),
)
# Variables that tell a program, its loader or its interpreter where to find code.
_SEARCH_PATHS = re.compile(
    r"(LD|DYLD|DYLD_FALLBACK)_(LIBRARY|FRAMEWORK)_PATH|DYLD_INSERT_LIBRARIES"
    r"|PYTHON(PATH|HOME|USERBASE|PYCACHEPREFIX)|NODE_PATH|PERL5LIB|RUBYLIB"
)
_COMMANDS = re.compile(r"LD_PRELOAD|BASH_ENV|ENV|NODE_OPTIONS|SSH_ASKPASS|LESSOPEN|LESSCLOSE")

_declared: set[Path] = set()
_worktree_folders: set[Path] = set()  # each is declared too


def declare_writable(
    workspace: Path, *, added_folders: Iterable[Path], configured_roots: Iterable[Path]
) -> None:
    """Distrust, for the rest of this process, what a run lets the agent write.

    `added_folders` are those of `--add-dir`, and `configured_roots` are Codex's `writable_roots`.
    """
    paths = [path.absolute() for path in (workspace, *added_folders, *configured_roots)]
    _declared.update([path for path in paths if path.parent not in _worktree_folders])


def declare_worktrees(folder: Path) -> None:
    """Distrust all the worktrees in a folder at once, which is faster than one by one.

    No agent can write `folder` itself, so none can turn a worktree into a link.
    """
    _declared.add(folder)
    _worktree_folders.add(folder)


@dataclasses.dataclass(frozen=True)
class WritableFolders:
    """The folders that the agent can write, or could write during an earlier run."""

    _workspace: Path
    _names: frozenset[str]
    _inodes: frozenset[tuple[int, int]]  # one folder has many names where case does not count

    @classmethod
    def around(cls, workspace: Path, *others: Path) -> "WritableFolders":
        workspaces = {path.absolute() for path in (workspace, *others)}
        temporary = filter(None, ("/tmp", *map(os.environ.get, ("TMPDIR", "TEMP", "TMP"))))
        projects = map(_project_around, workspaces)
        folders = set(map(str, (*workspaces, *projects, *_declared, *temporary)))
        names = frozenset(os.path.normcase(os.path.realpath(folder)) for folder in folders)
        return cls(workspace.absolute(), names, frozenset(filter(None, map(_inode, names))))

    def reach(self, path: str | Path) -> bool:
        """Return whether the agent can change what `path` leads to, as for any relative path."""
        path = Path(path)
        return not path.is_absolute() or any(
            step is None or os.path.normcase(step) in self._names or _inode(step) in self._inodes
            for step in _steps(path)
        )

    def named_in(self, command: str) -> bool:
        """Return whether a shell command, run in the workspace, names a file of the agent's."""
        words = filter(None, re.split(r"""[\s"'=!|;&()<>]+""", command))
        return any(
            self.reach(os.path.expanduser(os.path.expandvars(word)))
            for word in words
            if "/" in word or os.sep in word or os.path.lexists(self._workspace / word)
        )


def find_program(
    name: str, workspace: Path, *others: Path, inherited: Mapping[str, str] | None = None
) -> str | None:
    """Return the absolute path of the first `name` on PATH that the agent cannot replace."""
    writable = WritableFolders.around(workspace, *others)
    # A whole path is given to `which`, since on Windows it looks in the current folder too.
    folders = _safe_entries(writable, (inherited or os.environ).get("PATH", os.defpath))
    # Before Python 3.12, `which` adds no extension to a whole path.
    extensions = os.environ.get("PATHEXT", "").split(";") if sys.platform == "win32" else []
    names = [*(name + extension for extension in extensions), name]
    found = (shutil.which(os.path.join(folder, each)) for folder in folders for each in names)
    return next((path for path in found if path and not writable.reach(path)), None)


def safe_environment(
    workspace: Path, *others: Path, inherited: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Return the environment, less whatever could make our programs load the agent's code."""
    writable = WritableFolders.around(workspace, *others)
    inherited = os.environ if inherited is None else inherited
    environment = {}
    for name, value in inherited.items():
        if _SEARCH_PATHS.fullmatch(name):
            if kept := _safe_entries(writable, value):
                environment[name] = os.pathsep.join(kept)
        elif not (_COMMANDS.fullmatch(name) and writable.named_in(value)):
            environment[name] = value
    folders = _safe_for_helpers(writable, inherited.get("PATH", os.defpath))
    return environment | {
        "PATH": os.pathsep.join(folders) or os.devnull,  # an empty PATH means the current folder
        "NoDefaultCurrentDirectoryInExePath": "1",  # which Windows searches unless told not to
    }


# These answers can be kept, since they rest only on links that the agent cannot change.
@functools.lru_cache
def _safe_entries(writable: WritableFolders, search_path: str) -> tuple[str, ...]:
    return tuple(entry for entry in search_path.split(os.pathsep) if not writable.reach(entry))


@functools.lru_cache
def _safe_for_helpers(writable: WritableFolders, search_path: str) -> tuple[str, ...]:
    def links_to_agents_files(folder: str) -> bool:
        paths = (f"{folder}{os.sep}{name}" for name in _STARTED_BY_NAME)
        return any(map(writable.reach, filter(os.path.islink, paths)))

    return tuple(
        folder
        for folder in _safe_entries(writable, search_path)
        if not links_to_agents_files(folder)
    )


def _project_around(workspace: Path) -> Path:
    """Return the enclosing repository, where another run may have worked, but never home."""
    home = Path.home().parts
    for folder in (workspace, *workspace.parents):
        if home[: len(folder.parts)] == folder.parts:
            break
        if os.path.lexists(folder / ".git"):
            return folder
    return workspace


def _steps(path: Path) -> Iterator[str | None]:
    """Yield each path visited in resolving `path`, and then None if its links never end."""
    at, rest, links = "", list(reversed(path.parts)), 0
    while rest and links <= _MOST_LINKS:
        part = rest.pop()
        at = os.path.dirname(at) if part == ".." else os.path.join(at, part)
        try:
            target = os.readlink(at)
        except (OSError, ValueError):  # the latter on Windows, for other reparse points
            yield at
        else:
            at, links = os.path.dirname(at), links + 1
            rest += reversed(Path(target).parts)
    if rest:
        yield None


def _inode(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else None
