"""The events about the workspace: its set-up, its changes and its branch."""

import re
from typing import Literal

import msgspec

from hi_codex.codex import events as codex
from hi_codex.codex.events import FileChange
from hi_codex.run.data.event_types import EventType
from hi_codex.run.data.record import Doubt
from hi_codex.run.data.state import RunState
from hi_codex.run.events.base import Fact
from hi_codex.run.notices.entries import Entries, Entry, activity, warning
from hi_codex.run.policy import messages
from hi_codex.text import one_line, plural

_MOST_LISTED = 200
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|e2e)/"
    r"|(^|/)(test_[^/]*|conftest\.py|pytest\.ini|tests?\.\w+)$"
    r"|([._-](tests?|spec)|[a-z](Tests?|Spec))\.\w+$"
)


class WorkspaceLost(Fact):
    """The workspace's path no longer leads to the folder in which the work began."""


class SetUpStarted(Fact):
    command: str

    def apply(self, state: RunState) -> None:
        state.record.activity = "setting up the worktree"

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.COMMAND_STARTED, state.clean(self.command))


class SetUpFinished(Fact):
    command: str
    exit_code: int | None
    output: str

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.saved.is_set_up = self.exit_code == 0

    def entries(self, state: RunState) -> Entries:
        return activity(codex.CommandFinished("", self.command, self.exit_code, self.output), state)


class Prepared(Fact):
    def apply(self, state: RunState) -> None:
        state.work.prepared = True


class PreparationFailed(Fact):
    """The protected files of an earlier stretch of work could not be put back."""


class KillNoticed(Fact):
    edited_since: list[str]  # files that changed after the supervisor and Codex were gone

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.saved.edited_after_kill = sorted({*state.saved.edited_after_kill, *self.edited_since})


class ProtectedRestored(Fact):
    restored: list[str]
    deleted: list[str]
    failed: list[str]

    def apply(self, state: RunState) -> None:
        state.work.unprotected, state.saved.restore_owed = self.failed, bool(self.failed)
        if paths := [*self.restored, *self.deleted]:
            state.saved.to_tell.append(messages.files_restored(paths))

    def entries(self, state: RunState) -> Entries:
        if paths := [*self.restored, *self.deleted]:
            yield warning(f"Protected files were put back: {one_line(', '.join(paths), 500)}")


class FilesCounted(Fact):
    recent: list[FileChange]  # since the last completion
    whole: list[FileChange] | None = None  # if the checkpoints can say
    doubts: list[Doubt] = msgspec.field(default_factory=list)

    def apply(self, state: RunState) -> None:
        saved, record, mask = state.saved, state.record, state.mask
        changes = [*saved.earlier_files, *self.recent] if self.whole is None else self.whole
        whole = {mask(one.path): FileChange(mask(one.path), one.kind) for one in changes}
        record.files_changed, record.file_count = len(self.recent), len(whole)
        record.files = list(whole.values())[:_MOST_LISTED]
        record.test_files_changed = list(filter(_TEST_FILE.search, whole))[:_MOST_LISTED]
        doubts = [*self.doubts, *saved.review_doubts][:_MOST_LISTED]
        record.doubts = [
            Doubt(one.kind, state.clean(one.text, 1500), mask(one.path)) for one in doubts
        ]
        if self.whole is None and state.work.ending and state.work.ending.trigger == "finish":
            saved.earlier_files = list(whole.values())


class FilesUndone(Fact):
    """An undo, or a redo, has put these files back."""

    paths: list[str]
    redo: bool = False

    def apply(self, state: RunState) -> None:
        state.record.undone = not self.redo
        if self.paths and state.record.worktree:
            state.record.worktree.status = "open"  # its branch has a new commit
        if self.paths:
            state.saved.to_tell.append(messages.files_undone(self.paths, redo=self.redo))

    def entries(self, state: RunState) -> Entries:
        title, files = "Redone" if self.redo else "Undone", plural(len(self.paths), "file")
        yield Entry(EventType.FILES_UNDONE, title, files, {"redo": self.redo})


class BranchClosed(Fact):
    status: Literal["landed", "discarded"]

    def apply(self, state: RunState) -> None:
        assert state.record.worktree
        state.record.worktree.status = self.status

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.BRANCH_CLOSED, self.status.title(), data={"status": self.status})
