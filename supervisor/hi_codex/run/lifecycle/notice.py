"""The notice with which work ends."""

import msgspec

from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import MAX_TEXT, Ending, State
from hi_codex.run.entries import Entry, notice
from hi_codex.run.state import RunState
from hi_codex.status.account import account_of
from hi_codex.status.wording import answer_command, question_lines, resume_run_command
from hi_codex.text import plural


def final_notice(state: RunState, ending: Ending) -> Entry:
    """Build the notice of the ending, with an id that stays the same if it is sent again."""
    id = f"evt_{state.record.id}_{state.saved.endings}"
    return msgspec.structs.replace(_ended(state, ending), id=id)


def _ended(state: RunState, ending: Ending) -> Entry:
    record, saved = state.record, state.saved
    # The title has the goal and the outcome. The last summary is not waited for.
    account = account_of(msgspec.structs.replace(record, queued=len(saved.waiting)))
    facts = "\n".join(account.lines("Doubts", "Changes", "Checks", "Assumptions", "What is left"))
    if record.state is State.COMPLETE:
        title = "Done and verified" if record.verified else "Done"
        title += f", with {plural(len(record.doubts), 'doubt')}" if record.doubts else ""
        reply = state.clean(saved.reply or record.last_reply, MAX_TEXT - len(facts) - 2, "reply.md")
        message, command = f"{facts}\n\n{reply}", f'hi-codex send {record.id} "TEXT"'
        return notice(state, EventType.RUN_COMPLETED, title, message, True, command=command)
    assert record.outcome
    title = record.outcome.label
    if record.question:
        command = answer_command(record.id, ending.resume_options)
        lines = [*question_lines(record.question), f"To answer: {command}", record.reason, facts]
        data = {"command": command, "question": msgspec.to_builtins(record.question)}
        return notice(state, EventType.RUN_STOPPED, title, "\n".join(lines), True, **data)
    command = resume_run_command(record.id, ending.fault, ending.resume_options)
    message = f"{record.reason}\n{facts}\nTo carry on: {command}"
    if record.state is State.STOPPED:
        return notice(state, EventType.RUN_STOPPED, title, message, command=command)
    return notice(state, EventType.RUN_FAILED, title, message, True, command=command)
