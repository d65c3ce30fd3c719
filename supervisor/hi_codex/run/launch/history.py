"""Importing what was added to a session's rollout while no supervisor was reading it."""

import contextlib
import math
from collections import deque
from datetime import timedelta

from hi_codex.codex import events as codex
from hi_codex.codex.rollout_files import start_of
from hi_codex.codex.sessions import find_rollout
from hi_codex.records.evidence import Evidence
from hi_codex.records.run_record import State
from hi_codex.records.saved_run import Turn
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.attempts.rollouts import Rollouts
from hi_codex.run.state import RunState
from hi_codex.run.verdict import why_unfinished

_MOST_REQUESTS = 200
_WORTH_KEEPING = (codex.UserMessage, codex.AgentMessage, codex.CommandFinished, codex.FilesChanged)


def catch_up(state: RunState) -> list[codex.CodexEvent]:
    """Apply what a killed run left unread, or return the work that someone else did since."""
    saved, died = state.saved, not state.record.ended
    if saved.session and (rollout := find_rollout(saved.session.id)):
        with contextlib.suppress(OSError):
            if (file_start := start_of(rollout)) != saved.session.file_start:
                events.TurnsTakenBack(file_start).apply(state)
    if saved.session and died:
        rollouts = Rollouts(saved.session, lambda seen: seen.apply(state))
        rollouts.read(last=True)
        if saved.turn and saved.turn.delivered and saved.turn.evidence.completed:
            rollouts.end_of_turn(saved.flags).apply(state)
            if not why_unfinished(saved.turn.evidence):
                events.TurnCompleted().apply(state)
    if state.record.state is State.USAGE_LIMITED:  # a record is not saved while it only waits
        saved_at = state.record.updated_at
        if 0 < (waited := run_store.last_alive(saved.id) - saved_at.timestamp()) < math.inf:
            events.TimePassed(waited, saved_at + timedelta(seconds=waited)).apply(state)
    events.SupervisorGone().apply(state)
    return _import_history(state) if saved.session and not died else []


def _import_history(state: RunState) -> list[codex.CodexEvent]:
    assert state.saved.session
    limits, evidence = state.config.codex_history, Evidence()
    recent: deque[tuple[int, codex.CodexEvent]] = deque(maxlen=limits.events)
    goal, request, reply, turns = "", "", "", 0
    later: deque[str] = deque(maxlen=_MOST_REQUESTS)

    def take(seen: events.FromRollout | events.FromSubagent) -> None:
        nonlocal goal, request, reply, turns
        if isinstance(seen, events.FromSubagent):
            return events.FromSubagent(None, seen.offset, seen.session_id).apply(state)
        if isinstance(event := seen.event, codex.UserMessage):
            later.extend([event.text] if turns else [])
            goal, request, turns = goal or event.text, event.text, turns + 1
        elif isinstance(event, codex.AgentMessage):
            reply = event.text
        if event:
            evidence.add(event)
        if isinstance(event, _WORTH_KEEPING):
            recent.append((turns, event))
        return events.FromRollout(event, seen.offset, outside=True).apply(state)

    Rollouts(state.saved.session, take).read(last=True)
    if not turns:
        return []
    # Whoever worked there has read its questions. Older Codex completes a failed turn too.
    finished = evidence.completed and evidence.reply.strip() and not evidence.is_remark
    unfinished = None if finished else Turn(request, delivered=True)
    events.HistoryImported(goal, list(later), reply, unfinished).apply(state)
    return [event for turn, event in recent if turn > turns - limits.turns]
