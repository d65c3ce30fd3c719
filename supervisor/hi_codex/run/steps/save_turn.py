"""Keeping what a turn has done."""

from functools import partial

import anyio.to_thread

from hi_codex.run import events
from hi_codex.run.decisions.states import SaveTurn
from hi_codex.run.notices.wording import commit_message
from hi_codex.run.steps.context import StepContext
from hi_codex.run.steps.guard import restore_protected
from hi_codex.run.storage.checkpoints import not_work
from hi_codex.text import printable


async def save_turn(context: StepContext, _: SaveTurn) -> events.Fact:
    if context.workspace.is_lost():
        context.emit(events.WorkspaceLost())
        return events.TurnSaved([], workspace_lost=True)
    await restore_protected(context)
    await context.changes.take("after")
    return events.TurnSaved(await commit(context))


async def commit(context: StepContext) -> list[str]:
    """Commit the turn, as the sandbox keeps Codex from it. Return files with conflict markers."""
    saved = context.state.saved
    if saved.worktree:
        from hi_codex.workspace.commits import commit_turn

        message = commit_message(saved, context.state.mask)
        with context.recorder.warning_if_unwritable("the turn's commit"):
            make = partial(commit_turn, saved.worktree, message, exclude=not_work(saved))
            done = await anyio.to_thread.run_sync(make)
            if left_out := ", ".join(map(printable, done.left_out)):
                context.recorder.warn(f"These are repositories, and are not committed: {left_out}")
            return [printable(path) for path in done.unresolved]
    return []
