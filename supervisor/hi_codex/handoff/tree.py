"""The state of git at a handoff, and how the repository has drifted from it."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from hi_codex.masking.masker import Mask
from hi_codex.paths import repository_root
from hi_codex.recap.markdown import abridged
from hi_codex.text import one_line, plural
from hi_codex.workspace.git import GitError, git
from hi_codex.workspace.snapshot import take_snapshot

DETACHED = "(detached)"
UNBORN = "(no commit yet)"

_MOST_NAMED = 10


class UncommittedFile(msgspec.Struct):
    kind: str
    fingerprint: str | None = None  # a document does not hold it


class Tree(msgspec.Struct):
    branch: str
    head: str
    files: dict[str, UncommittedFile] = {}  # uncommitted, from the repository's root
    commits: list[str] = []


def read_tree(workspace: Path, mask: Mask, ours: Collection[Path]) -> Tree | None:
    """Read the state of git, leaving out `ours`: the handoff's own files and folders."""
    root = repository_root(workspace)
    if root is None or (snapshot := take_snapshot(workspace)) is None:
        return None
    files = {}
    for path, fingerprint in sorted(snapshot.dirty.items()):
        if not any(map((root / path).is_relative_to, ours)):
            kind = "added" if path in snapshot.new else "changed" if fingerprint else "deleted"
            files[one_line(mask(path), 1_000)] = UncommittedFile(kind, fingerprint)
    tree = Tree(DETACHED, snapshot.head or UNBORN, files)
    with contextlib.suppress(GitError):  # a branch with no commit has no log
        tree.branch = one_line(mask(git(root, "branch", "--show-current") or DETACHED), 200)
        tree.commits = _commits(root, mask, "-5", "HEAD")
    return tree


def drift(workspace: Path, then: Tree | None, now: Tree | None, mask: Mask) -> Iterator[str]:
    """Yield a line for each way in which the two states differ."""
    if then is None or now is None:
        if then or now:
            yield f"The state of git {'now' if then else 'at the handoff'} is unknown."
        return
    if then.branch != now.branch:
        yield f"The branch was {then.branch}, and is {now.branch}."
    if then.head != now.head:
        yield _moved(workspace, then.head, now.head, mask)
    both = then.files.keys() & now.files.keys()
    groups = {
        "Changed since": now.files.keys() - both,
        "Changed again": {path for path in both if _differs(then.files[path], now.files[path])},
        "Committed or reverted since": then.files.keys() - both,
    }
    for label, paths in groups.items():
        if paths:
            yield f"{label}: {', '.join(abridged(sorted(paths), _MOST_NAMED))}."


def _differs(then: UncommittedFile, now: UncommittedFile) -> bool:
    return then.kind != now.kind or then.fingerprint not in (None, now.fingerprint)


def _moved(workspace: Path, old: str, new: str, mask: Mask) -> str:
    was, now = (head if head == UNBORN else head[:12] for head in (old, new))
    line = f"HEAD was {was}, and is {now}"
    if UNBORN in (old, new):
        return f"{line}."
    try:
        gained = _commits(workspace, mask, f"{old}..{new}")
        lost = _commits(workspace, mask, f"{new}..{old}")
    except GitError:
        return f"{line}. This repository lacks the old commit."
    parts = [
        f" {plural(len(commits), 'commit')} {fate}: {'; '.join(abridged(commits, 5))}."
        for fate, commits in (("added", gained), ("no longer here", lost))
        if commits
    ]
    return f"{line}.{''.join(parts)}"


def _commits(directory: Path, mask: Mask, *which: str) -> list[str]:
    log = git(directory, "log", "--no-show-signature", "--format=%h %s", *which, "--")
    lines = log.encode(errors="replace").decode().split("\n")
    return [one_line(mask(line), 100) for line in lines if line]
