"""The notice with which work ends."""

import msgspec

from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import MAX_TEXT, State
from hi_codex.run.entries import Entry, notice
from hi_codex.run.state import RunState
from hi_codex.status.account import account_of
from hi_codex.status.status import status_of
from hi_codex.status.wording import asking_lines
from hi_codex.text import plural


def final_notice(state: RunState) -> Entry:
    """Build the notice of the ending, with an id that stays the same if it is sent again."""
    id = f"evt_{state.record.id}_{state.saved.endings}"
    return msgspec.structs.replace(_ended(state), id=id)


def _ended(state: RunState) -> Entry:
    record, saved, status = state.record, state.saved, status_of(state.record)
    # The title has the goal and the outcome. The last summary is not waited for.
    account = account_of(msgspec.structs.replace(record, queued=len(saved.waiting)))
    facts = "\n".join(account.lines("Doubts", "Changes", "Checks", "Assumptions", "What is left"))
    title, data = status.label, status.notice_data()
    if record.state is State.COMPLETE:
        title += f", with {plural(len(record.doubts), 'doubt')}" if record.doubts else ""
        reply = state.clean(saved.reply or record.last_reply, MAX_TEXT - len(facts) - 2, "reply.md")
        data["account"] = state.clean(facts)
        return notice(state, EventType.RUN_COMPLETED, title, f"{facts}\n\n{reply}", True, **data)
    if record.question:
        lines = [*asking_lines(record, as_markdown=True), status.next.line, record.reason, facts]
        if record.open_approval:
            data["approval"] = msgspec.to_builtins(record.open_approval)
        data["question"] = msgspec.to_builtins(record.question)
        return notice(state, EventType.RUN_STOPPED, title, "\n".join(lines), True, **data)
    message = f"{record.reason}\n{facts}\n{status.next.line}"
    if record.state is State.STOPPED:
        return notice(state, EventType.RUN_STOPPED, title, message, **data)
    return notice(state, EventType.RUN_FAILED, title, message, True, **data)
