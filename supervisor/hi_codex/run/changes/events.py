"""The events about the workspace: its first checkpoint, its changed files and its branch."""

import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from hi_codex.codex.events import FileChange
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import Doubt
from hi_codex.run.entries import Entries, Entry, warning
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState
from hi_codex.run.turns import messages
from hi_codex.text import plural
from hi_codex.workspace.checkpoints.store import Checkpoint
from hi_codex.workspace.worktrees import Span

_MOST_LISTED = 200
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|e2e)/"
    r"|(^|/)(test_[^/]*|conftest\.py|pytest\.ini|tests?\.\w+)$"
    r"|([._-](tests?|spec)|[a-z](Tests?|Spec))\.\w+$"
)


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


class WorkspaceLost(Fact):
    """The workspace's path no longer leads to the folder in which the work began."""


class CommitTried(Fact):
    """hi-codex has tried to commit a worktree's changes."""

    unresolved: Sequence[str] = ()  # files with conflict markers, which prevent a commit
    error: str = ""
    manifests_changed: bool = False

    def apply(self, state: RunState) -> None:
        assert state.record.worktree
        state.saved.unresolved = list(self.unresolved)
        state.saved.manifests_changed |= self.manifests_changed
        state.record.worktree.commit_error = state.clean(self.error, 4000)

    def entries(self, state: RunState) -> Entries:
        if self.error:
            yield warning(f"The work could not be committed: {self.error}")


class Prepared(Fact):
    def apply(self, state: RunState) -> None:
        state.work.prepared = True


class PreparationFailed(Fact):
    """The protected files of an earlier stretch of work could not be put back."""


class CoverChanged(Fact):
    """These are now the paths that no checkpoint covers, and that must stay as they are."""

    read_only: list[str]
    was_refused: bool = False  # the agent may have tried to write what is now covered

    def apply(self, state: RunState) -> None:
        state.saved.read_only = self.read_only
        if self.was_refused:
            if turn := state.saved.turn:  # which goes on, even if the agent has already given up
                turn.evidence.begin_attempt()
                if not turn.evidence.request:
                    turn.evidence.blocked = None
            state.saved.to_tell.append(
                "Some large files and folders were read-only while hi-codex made a copy of them. "
                "The copy is done, so try again any write that was refused."
            )


class KillNoticed(Fact):
    edited_since: list[str]  # files that changed after the supervisor and Codex were gone

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.saved.edited_after_kill = sorted({*state.saved.edited_after_kill, *self.edited_since})


class BranchRead(Fact):
    """What a worktree's branch holds now, and which of the agent's files it lacks."""

    span: Span
    tree: str
    left_out: list[str]
    is_merged: bool  # it has work, and its target has all of that

    def apply(self, state: RunState) -> None:
        record, state.saved.span = state.record, self.span
        assert record.worktree
        record.worktree.status = "landed" if self.is_merged else "open"
        state.saved.has_earlier_work |= self.is_merged
        record.worktree.left_out = [state.mask(path) for path in self.left_out[:_MOST_LISTED]]
        record.worktree.left_out_count, record.tree = len(self.left_out), self.tree
        record.derive_outcome()


class FilesCounted(Fact):
    recent: list[FileChange] | None  # since the last completion; None for a count after the end
    whole: list[FileChange] | None = None  # if the branch or the checkpoints can say
    doubts: list[Doubt] = msgspec.field(default_factory=list)
    edited_outside: Sequence[str] = ()

    def apply(self, state: RunState) -> None:
        saved, record, mask = state.saved, state.record, state.mask
        changes = [*saved.earlier_files, *(self.recent or ())] if self.whole is None else self.whole
        whole = {mask(one.path): FileChange(mask(one.path), one.kind) for one in changes}
        recent = min(record.files_changed, len(whole)) if self.recent is None else len(self.recent)
        record.files_changed, record.file_count = recent, len(whole)
        record.edited_outside = [mask(path) for path in self.edited_outside[:_MOST_LISTED]]
        record.test_files_changed = list(filter(is_test_file, whole))[:_MOST_LISTED]
        doubts = [*self.doubts, *saved.audit_doubts, *saved.review_doubts][:_MOST_LISTED]
        record.doubts = [
            Doubt(one.kind, state.clean(one.text, 1500), mask(one.path)) for one in doubts
        ]
        doubted, files = {one.path for one in record.doubts}, list(whole.values())
        beyond = (one for one in files[_MOST_LISTED:] if one.path in doubted)
        record.files = [*files[:_MOST_LISTED], *beyond]
        if self.whole is None and state.work.ending and state.work.ending.trigger == "finish":
            saved.earlier_files = list(whole.values())


class FilesUndone(Fact):
    """An undo, or a redo, has put these files back."""

    paths: list[str]
    redo: bool = False
    result: Checkpoint | None = None

    def apply(self, state: RunState) -> None:
        state.record.undone = not self.redo
        if self.result:
            state.saved.after_undo, state.record.tree = self.result, self.result.tree
            state.record.derive_outcome()
        if self.paths and state.record.worktree:
            state.record.worktree.status = "open"  # its branch has a new commit
        if self.paths:
            news = messages.files_undone(self.paths, redo=self.redo)
            state.saved.to_tell.append(news)
            state.saved.is_audited = False
            state.note_followup(news)

    def entries(self, state: RunState) -> Entries:
        title, files = "Redone" if self.redo else "Undone", plural(len(self.paths), "file")
        yield Entry(EventType.FILES_UNDONE, title, files, {"redo": self.redo})


class BranchClosed(Fact):
    status: Literal["landed", "discarded"]
    passed_tree: str | None = None  # one that passed the checks on its way into the target
    span: Span | None = None  # of the work, if it was squashed

    def apply(self, state: RunState) -> None:
        state.saved.span = self.span or state.saved.span
        assert state.record.worktree
        state.record.worktree.status = self.status
        state.saved.has_earlier_work |= self.status == "landed"
        state.record.passed_trees += filter(None, [self.passed_tree])
        state.record.derive_outcome()

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.BRANCH_CLOSED, self.status.title(), data={"status": self.status})


class FilesKept(Fact):
    """The worktree is about to be removed, and these files of the agent's are moved out of it."""

    paths: list[str]
    folder: str

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        branch = state.record.worktree
        assert branch
        branch.left_out = [state.mask(path) for path in self.paths[:_MOST_LISTED]]
        branch.left_out_count, branch.kept_in = len(self.paths), self.folder
