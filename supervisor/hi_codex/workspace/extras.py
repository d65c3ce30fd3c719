"""The files that a worktree holds and its commit lacks, and where each of them came from.

A file was given to the worktree when it was made, or is a by-product of a check or of the set-up
command, or else is the agent's work. A note beside the worktree's index lists the first two kinds.
An entry counts only while its file is unchanged, so a file that the agent edits becomes its work.
"""

import filecmp
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec

from hi_codex.drafts import DRAFTS
from hi_codex.files import make_private_dir, read_regular, write_atomically
from hi_codex.workspace.checkpoints.scan import identity_of
from hi_codex.workspace.environments.names import holds_dependencies, is_dependency_or_cache
from hi_codex.workspace.git import Git
from hi_codex.workspace.status import submodules, uncommitted
from hi_codex.workspace.tree_paths import has_real_folders, is_within
from hi_codex.workspace.worktrees import Worktree

Files = Mapping[str, str]  # each path from the root, with its `identity_of`

_NOTE = "hi-codex-extras"
_OTHERS = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
_LEFT_BY_SANDBOX = (".git", ".codex", ".agents")  # Codex makes these folders, to protect them


class _Note(msgspec.Struct):
    # A path is kept as bytes, because JSON's text cannot hold every name.
    given: dict[bytes, str] = {}
    by_products: dict[bytes, str] = {}


def extra_files(worktree: Worktree, exclude: Collection[Path] = ()) -> Files:
    """List all that differs from the commit, apart from `exclude`, caches and the environment.

    An empty folder is listed too, and so is an ignored folder of dependencies, as a whole.
    """
    root, skipped = Path(worktree.root), worktree.places(exclude)
    found = (path for path in _listed(worktree.git(), root, "") if not is_within(path, skipped))
    return {path: _identity(root, path) for path in found if not path.endswith(DRAFTS)}


def note_given(worktree: Worktree) -> None:
    """Note what a new worktree holds, which is only what hi-codex has copied into it."""
    _save(worktree, _Note(given=_encoded(extra_files(worktree))))


def note_committed(worktree: Worktree, paths: Collection[str]) -> None:
    """Note files that are committed as they are, although git takes them for changed."""
    note, root = _load(worktree), Path(worktree.root)
    note.given |= _encoded({path: _identity(root, path) for path in paths})
    _save(worktree, note)


def note_by_products(worktree: Worktree, before: Files, after: Files) -> None:
    """Note what a command has written. A file that was the agent's work before remains so."""
    note = _load(worktree)
    agents = before.keys() - _unchanged(note.given | note.by_products, before)
    written = {path: now for path, now in after.items() if path not in agents}
    note.by_products |= _encoded(
        {path: now for path, now in written.items() if before.get(path) != now}
    )
    _save(worktree, note)


def note_restored(worktree: Worktree, paths: Collection[str]) -> None:
    """Note that the untracked by-products among `paths` are by-products still, after an undo."""
    note, root = _load(worktree), Path(worktree.root)
    if known := [path for path in paths if os.fsencode(path) in note.by_products]:
        tracked = worktree.git().names("ls-files", "-z")
        note.by_products |= _encoded(
            {path: _identity(root, path) for path in {*known} - {*tracked}}
        )
        _save(worktree, note)


def not_by_agent(worktree: Worktree, paths: Collection[str]) -> set[str]:
    """Return those of `paths` that were given to the worktree or are by-products."""
    note, root = _load(worktree), Path(worktree.root)
    present = {path: _identity(root, path) for path in paths}
    return _unchanged(note.given | note.by_products, present)


def is_noted(worktree: Worktree) -> bool:
    return Path(worktree.git_dir, _NOTE).exists()


def unlike_clean_checkout(worktree: Worktree, exclude: Collection[Path]) -> list[str]:
    """List the paths that a new checkout of the commit would lack, or hold in another form."""
    extras = extra_files(worktree, exclude)
    paths = extras.keys() - _unchanged(_load(worktree).given, extras)
    paths.update(_altered_by_git(worktree), worktree.environment.changed_files())
    by_products = not_by_agent(worktree, paths)
    return sorted(paths, key=lambda path: (path in by_products, "/.git/" in path, path))


def only_copies(worktree: Worktree, exclude: Collection[Path]) -> list[str]:
    """List the agent's files that exist nowhere else, apart from dependencies and caches."""
    root, project = Path(worktree.root), Path(worktree.project)
    if worktree.exists:
        extras = extra_files(worktree, exclude)
        made = [path for path in extras.keys() - not_by_agent(worktree, extras) if extras[path]]
    elif worktree.git_dir and root.is_dir():  # git has forgotten it, as after a new clone
        made = [path[2:] for path in _walk(root, "./", is_ignored=True) if path != "./.git"]
    else:
        return []
    files = (path for path in made if path and path[-1] != "/")
    only = (path for path in files if not _is_copy(root / path, project / path))
    return sorted(
        (path for path in only if not is_dependency_or_cache(root, path)),
        key=lambda path: ("/.git/" in path, path),
    )


def keep(worktree: Worktree, paths: Collection[str]) -> None:
    """Move files out of a worktree that is about to be removed, into its `kept_folder`."""
    root, folder = Path(worktree.root), worktree.kept_folder
    for path in paths:
        if has_real_folders(root, path) and has_real_folders(
            make_private_dir(folder), path, create=True
        ):
            (root / path).rename(folder / path)


def _listed(git: Git, root: Path, prefix: str) -> Iterator[str]:
    for path in uncommitted(git):
        yield from _walk(root, prefix + path, is_ignored=False)
    for path in git.names(*_OTHERS, "--ignored"):
        yield from _walk(root, prefix + path, is_ignored=True)
    for path in git.names(*_OTHERS):  # git's status leaves out a folder without files
        if path[-1] == "/" and not any((root / prefix / path).iterdir()):
            yield from _walk(root, prefix + path, is_ignored=False)
    for folder in (f"{prefix}{path}/" for path in submodules(git)):
        if not has_real_folders(root, f"{folder}.git"):
            continue
        if (root / folder / ".git").exists():
            yield from _listed(Git(root / folder, workspace=root), root, folder)
        else:
            yield from (path for path in _walk(root, folder, is_ignored=True) if path != folder)


def _walk(root: Path, path: str, *, is_ignored: bool) -> Iterator[str]:
    """Yield a file, or all the files and empty folders in a folder. No link is followed."""
    if is_ignored and is_dependency_or_cache(root, path):
        yield from [path] if holds_dependencies(root / path) else ()
    elif path[-1] != "/":
        yield path
    elif entries := list(os.scandir(root / path)):
        for entry in entries:
            ending = "/" if entry.is_dir(follow_symlinks=False) else ""
            yield from _walk(root, f"{path}{entry.name}{ending}", is_ignored=is_ignored)
    elif (root / path).name not in _LEFT_BY_SANDBOX:
        yield path


def _altered_by_git(worktree: Worktree) -> Iterator[str]:
    """Yield the files whose line ends, content or mode changed on their way into a commit."""
    git, root = worktree.git(), Path(worktree.root)
    words = git.names("diff-tree", "-r", "-z", "--no-renames", "--raw", worktree.base, "HEAD")
    for entry, path in zip(words[::2], words[1::2], strict=True):
        _, mode, _, blob, _ = entry.split()
        if mode.startswith("100") and not _holds_blob(root, path, blob):
            yield path
    flipped = ("-c", "core.fileMode=true", "diff-files", "-z", "--name-only")
    yield from (
        git.names(*flipped) if git.ask("config", "--bool", "core.fileMode") == "false" else ()
    )


def _holds_blob(root: Path, path: str, blob: str) -> bool:
    file = root / path
    if not has_real_folders(root, path) or file.is_symlink() or not file.is_file():
        return False
    header = b"blob %d\0" % file.stat().st_size
    with file.open("rb") as content:
        algorithm = hashlib.sha1 if len(blob) == 40 else hashlib.sha256
        return hashlib.file_digest(content, lambda: algorithm(header)).hexdigest() == blob


def _is_copy(file: Path, original: Path) -> bool:
    comparable = not file.is_symlink() and file.is_file() and original.is_file()
    return comparable and filecmp.cmp(file, original, shallow=False)


def _identity(root: Path, path: str) -> str:
    """Identify a file's version. A folder has only one, and a missing file has an empty one."""
    return "folder" if path[-1] == "/" else identity_of(root / path)


def _unchanged(noted: Mapping[bytes, str], files: Files) -> set[str]:
    return {path for path, identity in files.items() if noted.get(os.fsencode(path)) == identity}


def _encoded(files: Files) -> dict[bytes, str]:
    return {os.fsencode(path): identity for path, identity in files.items()}


def _load(worktree: Worktree) -> _Note:
    if not is_noted(worktree):
        return _Note()
    return msgspec.json.decode(read_regular(Path(worktree.git_dir, _NOTE)), type=_Note)


def _save(worktree: Worktree, note: _Note) -> None:
    write_atomically(Path(worktree.git_dir, _NOTE), msgspec.json.encode(note))
