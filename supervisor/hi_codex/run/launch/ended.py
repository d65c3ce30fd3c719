"""Changing the record of a run that has no supervisor, as an undo or a landing does."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import anyio

from hi_codex.errors import HiCodexError
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.changes.counting import count_again
from hi_codex.run.changes.tracker import ChangeTracker
from hi_codex.run.launch.history import catch_up
from hi_codex.run.launch.opening import settings_of, state_of
from hi_codex.run.recorder import Recorder
from hi_codex.run.state import RunState


@contextlib.contextmanager
def open_ended(run_id: str, *, seconds: float = 2) -> Iterator[tuple[RunState, Recorder]]:
    """Hold the run's lock, or raise `BusyError`. Call it outside any event loop.

    Events that are given to the recorder are applied, logged and saved.
    """
    run_store.load(run_id)  # an unknown id is refused before a lock file is made for it
    with run_store.claim_to_edit(run_id, seconds):
        saved = run_store.load(run_id)
        settings = settings_of(saved)
        state = state_of(saved, settings)
        if killed := not saved.record.ended:
            catch_up(state)
        recorder = Recorder(state, settings, lambda _: None)
        if killed:
            count_after_kill(state, recorder)
        yield state, recorder
        recorder.save(keep_time=True)


def settle(run_id: str) -> None:
    """Make the record true after a kill, or after somebody has committed on the run's branch."""
    with contextlib.suppress(HiCodexError, OSError):
        saved = run_store.load(run_id)
        moved = saved.record.ended and saved.branch_has_moved()
        if (moved or not saved.record.ended) and not run_store.is_supervised(run_id):
            with open_ended(run_id, seconds=0.1) as (state, recorder):
                for event in count_again(state.saved) if moved else ():
                    recorder.record(event)


def count_after_kill(state: RunState, recorder: Recorder) -> None:
    async def count() -> events.FilesCounted:
        if not await changes.notice_kill():
            await changes.take("look")
        return await changes.count(complete=False)

    changes = ChangeTracker(state, recorder)
    if changes.load_baseline() and Path(state.saved.workspace).is_dir():
        recorder.record(anyio.run(count))
