"""Recaps that are asked for at the prompt. Each imports what it needs only when asked."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from hi_codex.channels import masker
from hi_codex.codex.events import Usage
from hi_codex.codex.sessions import require_rollout
from hi_codex.config.load import Settings
from hi_codex.handoff.settings import handoff_settings
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import run_store

if TYPE_CHECKING:
    from hi_codex.codex.side_call import SideCall

Bill = Callable[[Usage], None]  # puts what a side call spent on the record


async def summary(settings: Settings, record: RunRecord, bill: Bill) -> str:
    from hi_codex.recap.facts import read_stretch
    from hi_codex.recap.summary import summarize

    mask = masker(settings)
    with _sources(settings, record, bill) as (rollout, side_call):
        stretch = await anyio.to_thread.run_sync(read_stretch, rollout, mask)
        return (await summarize(stretch, mask=mask, side_call=side_call)).markdown


async def handoff(settings: Settings, record: RunRecord, bill: Bill) -> str:
    from hi_codex.handoff.write import write_handoff

    with _sources(settings, record, bill) as (rollout, side_call):
        written = await write_handoff(
            rollout,
            Path(run_store.load(record.id).workspace),
            handoff_settings(settings),
            mask=masker(settings),
            side_call=side_call,
            status="ready" if record.ended else "in_progress",
            goal=record.goal,
            checks=record.checks,
        )
    done = f"The handoff is in `{written.path}`. `hi-codex handoff continue` takes it up."
    return "\n\n".join([done, *written.warnings])


async def report(settings: Settings, record: RunRecord, line: str) -> str:
    from hi_codex.cli.recaps.learn import answer

    flags = run_store.load(record.id).flags if record.goal else []
    return await answer(line, settings, record.session_id, flags)


@contextlib.contextmanager
def _sources(
    settings: Settings, record: RunRecord, bill: Bill
) -> "Iterator[tuple[Path, SideCall | None]]":
    from hi_codex.codex.side_call import side_call_for

    rollout = require_rollout(record.session_id or "")
    side_call = side_call_for(settings, rollout, record.model, run_store.load(record.id).flags)
    try:
        yield rollout, side_call
    finally:
        if side_call:
            bill(side_call.spent)
