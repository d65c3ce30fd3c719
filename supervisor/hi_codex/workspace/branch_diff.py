"""What a worktree's branch has committed, which is what would land."""

import dataclasses
from collections.abc import Iterator

import msgspec

from hi_codex.workspace.checkpoints.diff import READER_SECONDS, ChangedFile, Kind
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.worktrees import Span, Worktree

_KINDS = {"A": Kind.ADDED, "D": Kind.DELETED}


def span_of(worktree: Worktree, known: Span | None = None) -> Span | None:
    """Return the commits that bound the branch's own work, or None if they are gone.

    Once the branch has been merged or removed, only the span that was `known` before can say.
    """
    git, tip = worktree.project_git(), worktree.tip()
    if not tip:
        return (
            known if known and commit_of(git, known.start) and commit_of(git, known.tip) else None
        )
    # What was merged in from the target is not the branch's work.
    shared = shared_commit(worktree, tip)
    if shared and shared != tip:
        return Span(shared, tip)
    return msgspec.structs.replace(known, tip=tip) if known else Span(worktree.base, tip)


def shared_commit(worktree: Worktree, tip: str) -> str | None:
    """Return the latest commit that `tip` shares with the target, if the target still exists."""
    git = worktree.project_git()
    target = commit_of(git, f"refs/heads/{worktree.target}") if worktree.target else None
    return git.ask("merge-base", target, tip) if target else None


class BranchDiff:
    """The changes between two commits. Paths start at the repository's root."""

    def __init__(self, worktree: Worktree, span: Span) -> None:
        self.not_covered: dict[str, Reason] = {}
        self._git = worktree.project_git()
        self._command = ("diff-tree", "-r", "--no-renames", span.start, span.tip)

    def kinds(self) -> dict[str, Kind]:
        words = self._git.names(*self._command, "-z", "--name-status")
        pairs = zip(words[::2], words[1::2], strict=True)
        return {path: _KINDS.get(letter, Kind.CHANGED) for letter, path in pairs}

    def files(self) -> list[ChangedFile]:
        kinds = self.kinds()
        entries = (one.split("\t", 2) for one in self._git.names(*self._command, "-z", "--numstat"))
        return [
            ChangedFile(path, kinds[path], _count(added), _count(removed))
            for added, removed, path in entries
        ]

    def patch(self, path: str | None = None, *, binary: bool = True) -> Iterator[bytes]:
        options = ("--patch", *(["--binary"] if binary else []), "--", *([path] if path else []))
        git = dataclasses.replace(self._git, seconds=READER_SECONDS)
        with git.stream(*self._command, *options) as output:
            yield from output


def _count(lines: str) -> int | None:
    return None if lines == "-" else int(lines)
