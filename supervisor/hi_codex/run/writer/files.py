"""Applying the events about the workspace: its set-up, its changes, and their review."""

import re

from hi_codex.codex.events import FileChange
from hi_codex.run import events
from hi_codex.run.data.record import Doubt
from hi_codex.run.data.state import RunState
from hi_codex.run.policy import messages
from hi_codex.run.writer.registry import Writers

WRITERS = Writers()

_MOST_LISTED = 200
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|e2e)/"
    r"|(^|/)(test_[^/]*|conftest\.py|pytest\.ini|tests?\.\w+)$"
    r"|([._-](tests?|spec)|[a-z](Tests?|Spec))\.\w+$"
)


@WRITERS.of(events.SlotTaken)
def _slot_taken(state: RunState, event: events.SlotTaken) -> None:
    state.saved.slot = event.slot


@WRITERS.of(events.SetUpStarted)
def _set_up_started(state: RunState, _: events.SetUpStarted) -> None:
    state.record.activity = "setting up the worktree"


@WRITERS.of(events.SetUpFinished)
def _set_up_finished(state: RunState, event: events.SetUpFinished) -> None:
    state.saved.is_set_up = event.exit_code == 0


@WRITERS.of(events.Prepared)
def _prepared(state: RunState, _: events.Prepared) -> None:
    state.work.prepared = True


@WRITERS.of(events.KillNoticed)
def _kill_noticed(state: RunState, event: events.KillNoticed) -> None:
    state.saved.edited_after_kill = sorted({*state.saved.edited_after_kill, *event.edited_since})


@WRITERS.of(events.TurnSaved)
def _turn_saved(state: RunState, event: events.TurnSaved) -> None:
    saved, work = state.saved, state.work
    saved.turn_unsaved, work.told_of_markers = False, bool(saved.unresolved)
    saved.unresolved = event.unresolved
    saved.unverified |= bool(event.unresolved or work.unprotected or event.workspace_lost)


@WRITERS.of(events.ProtectedRestored)
def _protected_restored(state: RunState, event: events.ProtectedRestored) -> None:
    state.work.unprotected, state.saved.restore_owed = event.failed, bool(event.failed)
    if paths := [*event.restored, *event.deleted]:
        state.saved.to_tell.append(messages.files_restored(paths))


@WRITERS.of(events.CheckedFirst)
def _checked_first(state: RunState, event: events.CheckedFirst) -> None:
    state.record.passed_before, state.record.failed_check = event.passed, None


@WRITERS.of(events.ReviewStarted)
def _review_started(state: RunState, _: events.ReviewStarted) -> None:
    state.record.activity = "reviewing the diff"


@WRITERS.of(events.ReviewEnded)
def _review_ended(state: RunState, event: events.ReviewEnded) -> None:
    saved = state.saved
    saved.review_doubts, saved.review_rounds = event.doubts, saved.review_rounds + 1
    state.record.reviewed = all(doubt.kind != "not_reviewed" for doubt in event.doubts)
    state.work.reviewed = True


@WRITERS.of(events.FilesCounted)
def _files_counted(state: RunState, event: events.FilesCounted) -> None:
    saved, record, mask = state.saved, state.record, state.mask
    changes = [*saved.earlier_files, *event.recent] if event.whole is None else event.whole
    whole = {mask(one.path): FileChange(mask(one.path), one.kind) for one in changes}
    record.files_changed, record.file_count = len(event.recent), len(whole)
    record.files = list(whole.values())[:_MOST_LISTED]
    record.test_files_changed = list(filter(_TEST_FILE.search, whole))[:_MOST_LISTED]
    doubts = [*event.doubts, *saved.review_doubts][:_MOST_LISTED]
    record.doubts = [Doubt(one.kind, state.clean(one.text, 1500), mask(one.path)) for one in doubts]
    if event.whole is None and state.work.ending and state.work.ending.trigger == "finish":
        saved.earlier_files = list(whole.values())


@WRITERS.of(events.FilesUndone)
def _files_undone(state: RunState, event: events.FilesUndone) -> None:
    state.record.undone = not event.redo
    if event.paths and state.record.worktree:
        state.record.worktree.status = "open"  # its branch has a new commit
    if event.paths:
        state.saved.to_tell.append(messages.files_undone(event.paths, redo=event.redo))


@WRITERS.of(events.BranchClosed)
def _branch_closed(state: RunState, event: events.BranchClosed) -> None:
    assert state.record.worktree
    state.record.worktree.status = event.status
