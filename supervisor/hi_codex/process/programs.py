"""Finding the programs that hi-codex runs, outside the folders that the agent can write.

Every function here needs the workspace, and adds to it the repository around it, the temporary
folders and all that `declare_writable` has been told. A caller cannot ask for less.
"""

import os
import re
import shutil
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
    r"|PYTHON(PATH|HOME)|NODE_PATH|PERL5LIB|RUBYLIB"
)
_COMMANDS = re.compile(r"LD_PRELOAD|BASH_ENV|ENV|NODE_OPTIONS|SSH_ASKPASS|LESSOPEN|LESSCLOSE")

_declared: set[Path] = set()


def declare_writable(
    workspace: Path, *, added_folders: Iterable[Path], configured_roots: Iterable[Path]
) -> None:
    """Distrust, for the rest of this process, what a run lets the agent write.

    `added_folders` are those of `--add-dir`, and `configured_roots` are Codex's `writable_roots`.
    """
    _declared.update(path.absolute() for path in (workspace, *added_folders, *configured_roots))


class WritableFolders:
    """The folders that the agent can write, or could write during an earlier run."""

    def __init__(self, workspace: Path, *others: Path) -> None:
        workspaces = [path.absolute() for path in (workspace, *others)]
        temporary = filter(None, ("/tmp", *map(os.environ.get, ("TMPDIR", "TEMP", "TMP"))))
        folders = [
            *workspaces,
            *map(_project_around, workspaces),
            *_declared,
            *map(Path, temporary),
        ]
        # Compared by inode, since one folder has many spellings where case does not count.
        self._inodes = {_inode(folder) for folder in folders} - {None}
        self._names = {os.path.normcase(os.path.realpath(folder)) for folder in folders}
        self._workspace = workspaces[0]

    def reach(self, path: str | Path) -> bool:
        """Whether the agent can change what `path` leads to. It can for any relative path."""
        if not Path(path).is_absolute():
            return True
        return any(
            step is None or os.path.normcase(step) in self._names or _inode(step) in self._inodes
            for step in _steps(Path(path))
        )

    def named_in(self, command: str) -> bool:
        """Whether a shell command that runs in the workspace names a file of the agent's."""
        words = filter(None, re.split(r"""[\s"'=!|;&()<>]+""", command))
        return any(
            self.reach(os.path.expanduser(os.path.expandvars(word)))  # noqa: PTH111
            for word in words
            if "/" in word or os.sep in word or os.path.lexists(self._workspace / word)
        )

    def without(self, search_path: str) -> list[str]:
        return [entry for entry in search_path.split(os.pathsep) if not self.reach(entry)]


def find_program(name: str, workspace: Path, *others: Path) -> str | None:
    """The absolute path of the first `name` on PATH that the agent cannot replace."""
    writable = WritableFolders(workspace, *others)
    # A whole path is given to `which`, since on Windows it looks in the current folder too.
    folders = writable.without(os.environ.get("PATH", os.defpath))
    found = (shutil.which(Path(folder, name)) for folder in folders)
    return next((str(path) for path in found if path and not writable.reach(path)), None)


def safe_path(workspace: Path, *others: Path) -> str:
    """PATH for our own programs. Codex and the checks get the user's PATH instead."""
    return safe_environment(workspace, *others)["PATH"]


def safe_environment(
    workspace: Path, *others: Path, inherited: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The environment, without any way for one of our programs to load the agent's code."""
    writable = WritableFolders(workspace, *others)
    inherited = os.environ if inherited is None else inherited
    environment = {}
    for name, value in inherited.items():
        if _SEARCH_PATHS.fullmatch(name):
            if kept := writable.without(value):
                environment[name] = os.pathsep.join(kept)
        elif not (_COMMANDS.fullmatch(name) and writable.named_in(value)):
            environment[name] = value
    folders = [
        folder
        for folder in writable.without(inherited.get("PATH", os.defpath))
        if not any(_is_link_into(writable, Path(folder, name)) for name in _STARTED_BY_NAME)
    ]
    return environment | {
        "PATH": os.pathsep.join(folders) or os.devnull,  # an empty PATH means the current folder
        "NoDefaultCurrentDirectoryInExePath": "1",  # which Windows searches unless told not to
    }


def _is_link_into(writable: WritableFolders, path: Path) -> bool:
    return os.path.islink(path) and writable.reach(path)  # noqa: PTH114 (it never raises)


def _project_around(workspace: Path) -> Path:
    """Another run may have worked in the whole repository, unless that is the home folder."""
    for folder in (workspace, *workspace.parents):
        if Path.home().is_relative_to(folder):
            break
        if os.path.lexists(folder / ".git"):
            return folder
    return workspace


def _steps(path: Path) -> Iterator[Path | None]:
    """Each place that the system visits to resolve `path`, and None if its links never end."""
    at, rest, links = Path(), list(reversed(path.parts)), 0
    while rest and links <= _MOST_LINKS:
        part = rest.pop()
        at = at.parent if part == ".." else at / part
        try:
            target = at.readlink()
        except OSError:
            yield at
        else:
            at, links = at.parent, links + 1
            rest += reversed(target.parts)
    if rest:
        yield None


def _inode(path: str | Path) -> tuple[int, int] | None:
    try:
        found = Path(path).stat()
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else None
