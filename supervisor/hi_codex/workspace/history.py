"""What a range of commits holds, and replacing a branch's commits with one."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from hi_codex.workspace.git import Git
from hi_codex.workspace.status import create_commit
from hi_codex.workspace.subjects import (
    RUN_TRAILER,
    changes_between,
    recent_subjects,
    styled,
    subject_from_files,
)
from hi_codex.workspace.worktrees import Worktree, common_dir

_PIECE_BYTES = 4 << 20
_OVERLAP_BYTES = 128 << 10  # no value in a `.env` file is longer
_LFS_POINTER = re.compile(
    r"version https://git-lfs\S+\n(?:.*\n)*?oid sha256:((\w\w)(\w\w)\w{60})\n"
)


class Piece(NamedTuple):
    """All or part of a file, of a folder's list of names, or of a commit's message."""

    path: str | None  # None unless it is of a file
    text: str


def new_content(git: Git, tip: str, known: Sequence[str]) -> Iterator[Piece]:
    """Yield all that the commit or tree `tip` holds, with its history, and `known` does not."""
    trees = [f"{commit}^{{tree}}" for commit in known]  # git leaves them in if `tip` is a tree
    listing = git.run("rev-list", "--objects", tip, "--not", *known, *trees, "--").output
    if not listing:
        return
    header = "--batch=%(objecttype) %(objectsize) %(rest)"
    with git.stream("cat-file", header, stdin=[listing]) as output:
        while line := output.readline():
            kind, size, name = os.fsdecode(line).removesuffix("\n").split(" ", 2)
            for text in _pieces(output, int(size)):
                yield Piece(name if kind == "blob" else None, text)
                if kind == "blob":
                    yield from (Piece(name, one) for one in _lfs_content(git, text))
            output.read(1)


def holds(git: Git, commits: Sequence[str], text: str) -> bool:
    """Tell whether a file of one of the commits has every line of the text."""
    lines = [os.fsencode(line) + b"\n" for line in text.splitlines() if line]
    options = ("--quiet", "--fixed-strings", "--all-match", "-f", "-")
    command = ("grep", *options, *commits, "--")
    return bool(commits) and git.run(*command, stdin=lines, accept=(0, 1)).code == 0


def squash(worktree: Worktree, tip: str, onto: str) -> str:
    """Replace the branch's commits since `onto` with one that has the same files, and return it."""
    git, name = worktree.project_git(), worktree.branch
    subject = styled(
        subject_from_files(changes_between(git, onto, tip)), recent_subjects(git, onto)
    )
    message = f"{subject}\n\n{RUN_TRAILER}: {Path(worktree.root).name}"
    commit = create_commit(git, worktree.tree_of(tip), [onto], message)
    git.run("update-ref", "-m", "hi-codex", f"refs/heads/{name}", commit, tip)
    return commit


def _pieces(stream: IO[bytes], size: int) -> Iterator[str]:
    data = b""
    while size and (more := stream.read(min(size, _PIECE_BYTES))):
        data, size = data[-_OVERLAP_BYTES:] + more, size - len(more)
        yield data.decode(errors="replace")


def _lfs_content(git: Git, text: str) -> Iterator[str]:
    if pointer := _LFS_POINTER.match(text):
        file = common_dir(git).joinpath("lfs/objects", pointer[2], pointer[3], pointer[1])
        if file.is_file():
            with file.open("rb") as content:
                yield from _pieces(content, file.stat().st_size)
