"""Moving a checkout to a later commit, either wholly or not at all.

Git removes a file before it writes the new one, so on a full disk it leaves a file cut short. The
old files are first given a second name, which takes no room, and are put back if git fails.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.git import Git, GitError
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.tree_paths import folders_above, has_real_folders

_OPTIONS = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
_UNVERIFIED = "--no-verify-signatures"  # that setting is for other people's commits
_QUIETLY = ("--quiet", "--no-stat")  # git would die of writing to a reader that is gone
# After these refusals git has written nothing, and whatever differs is somebody else's doing.
_UNTOUCHED = re.compile(r"would be (overwritten|removed)|would lose|index\.lock': File exists")


def fast_forward(git: Git, commit: str, paths: Collection[str]) -> None:
    """Move the checkout to `commit`. `paths` are those that change, and hold no other work."""
    root, git_dir = git.directory, Path(git.line("rev-parse", "--absolute-git-dir"))
    spare, before = git_dir / "hi-codex-landing", commit_of(git, "HEAD")
    files = [root / path for path in paths if _is_file(root, path)]
    files += filter(Path.exists, [git_dir / "index"])
    copies = {file: spare / str(number) for number, file in enumerate(files)}
    above = {folder for path in paths for folder in folders_above(path)}
    new_folders = {folder for folder in above if not has_real_folders(root, f"{folder}file")}
    shutil.rmtree(spare, ignore_errors=True)  # one that a kill left
    try:
        spare.mkdir()
        for file, copy in copies.items():
            _link_or_copy(file, copy)
        try:
            git.run("merge", *_OPTIONS, _UNVERIFIED, *_QUIETLY, commit, interruptible=False)
        except GitError as error:
            if _UNTOUCHED.search(str(error)) or commit_of(git, "HEAD") != before:
                raise
            _put_back(root, paths, new_folders, copies)
            raise _not_landed(root, error) from None
    except OSError as error:
        raise _not_landed(root, error) from None
    finally:
        shutil.rmtree(spare, ignore_errors=True)


def _put_back(
    root: Path, paths: Collection[str], new_folders: set[str], copies: dict[Path, Path]
) -> None:
    """Remove what git wrote, which frees the room that it took, and restore the old files."""
    try:
        for file in (root / path for path in paths if _is_file(root, path)):
            if not (file in copies and os.path.samestat(file.lstat(), copies[file].lstat())):
                file.unlink()
        for folder in sorted(new_folders, reverse=True):
            if has_real_folders(root, f"{folder}file"):
                with contextlib.suppress(OSError):
                    (root / folder).rmdir()
        for file, copy in copies.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, file)
    except OSError as error:
        raise HiCodexError(
            f"The landing failed, and the files in {root} could not all be put back ({error}). "
            "Run `git status` there, and `git restore` the files that the landing changed."
        ) from None


def _link_or_copy(file: Path, copy: Path) -> None:
    try:
        os.link(file, copy, follow_symlinks=False)
    except (OSError, NotImplementedError):  # another file system, or one without hard links
        shutil.copy2(file, copy, follow_symlinks=False)


def _is_file(root: Path, path: str) -> bool:
    return has_real_folders(root, path) and ((root / path).is_symlink() or (root / path).is_file())


def _not_landed(root: Path, error: Exception) -> HiCodexError:
    return HiCodexError(
        f"The work could not be written to {root}, so nothing was changed. See that the disk has "
        f"room, and land again. The cause was: {error}"
    )
