"""Beginning a turn with the next message, and saving and committing its work afterwards."""

from functools import partial

import anyio.to_thread

from hi_codex.errors import HiCodexError
from hi_codex.records.checkpoints import not_work
from hi_codex.run import events
from hi_codex.run.checks.protected import restore_protected
from hi_codex.run.context import StepContext
from hi_codex.run.steps import BeginTurn, SaveTurn
from hi_codex.run.turns.messages import commit_body
from hi_codex.run.turns.queue import next_message
from hi_codex.text import printable


async def begin_turn(context: StepContext, turn: BeginTurn) -> events.Fact:
    saved = context.state.saved
    if context.state.work.files_may_differ:  # a check's own output is not the agent's work
        await context.changes.begin_turn()
    if saved.worktree:
        from hi_codex.run.turns.secrets import remember_secrets

        await anyio.to_thread.run_sync(remember_secrets, saved.worktree, context.settings)
    if context.scope.cancel_called or not (turn.message or saved.queue):
        return events.Ready()
    if turn.message:
        return events.TurnStarted(turn.message, assuming=turn.assuming)
    return events.TurnStarted(*next_message(saved))


async def save_turn(context: StepContext, _: SaveTurn) -> events.Fact:
    if context.workspace.is_lost():
        context.emit(events.WorkspaceLost())
        return events.TurnSaved(workspace_lost=True)
    await restore_protected(context)
    await context.changes.take("after")
    if await commit(context):
        await context.changes.take("after")  # what the hook changed is part of the turn
    return events.TurnSaved()


async def commit(context: StepContext) -> bool:
    """Commit a worktree's changes, which Codex cannot. Return whether a hook has edited any."""
    saved = context.state.saved
    if not saved.worktree:
        return False
    from hi_codex.run.turns.committing import commit_work
    from hi_codex.workspace.environments.names import is_manifest

    message, edited = commit_body(saved, context.state.mask), list[str]()
    make = partial(commit_work, saved, context.settings, message, not_work(saved), edited.extend)
    try:
        done = await anyio.to_thread.run_sync(make)
    except (OSError, HiCodexError) as error:
        context.emit(events.CommitTried(error=str(error)))
    else:
        unresolved = [printable(path) for path in done.unresolved]
        context.emit(events.CommitTried(unresolved, "", any(map(is_manifest, done.paths))))
    return bool(edited)
