"""Each event as entries of the log. Programs hear of every notice; people of a few."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import msgspec

from hi_codex.clock import local_time, timestamp
from hi_codex.codex import events as codex
from hi_codex.run import events
from hi_codex.run.data.commands import Send
from hi_codex.run.data.record import MAX_TEXT, Ending, Outcome, State
from hi_codex.run.data.state import RunState
from hi_codex.run.events import EventType as Type
from hi_codex.run.notices.account import account_of
from hi_codex.run.notices.wording import answer_command, question_lines
from hi_codex.text import duration, one_line, plural, tail
from hi_codex_notifiers import Audience

_COMMAND_CHARACTERS = 2000


class Entry(msgspec.Struct, gc=False):
    """The recorder masks `message`. All else is masked here."""

    type: Type
    title: str
    message: str = ""
    data: dict[str, Any] = {}
    audiences: tuple[Audience, ...] = ()  # none, for an entry that is only logged and shown
    id: str = ""


def entries_for(event: events.Event, state: RunState) -> Iterator[Entry]:
    record = state.record
    data: dict[str, Any]
    match event:
        case events.FromStream() | events.UnstreamedFailure():
            yield from _activity(event.event, state)
        case events.FromRollout(event=codex.TokensCounted() as count):
            data = {"tokens": count.context_tokens, "window": count.context_window}
            yield Entry(Type.CONTEXT_MEASURED, "Context", data=data)
        case events.FromSubagent(event=codex.CommandFinished() | codex.FilesChanged() as work):
            yield from _activity(work, state, subagent=True)
        case events.FromRollout() | events.FromSubagent() | events.TimePassed():
            pass  # these are frequent, so they skip the cases below
        case events.Imported():
            yield from _activity(event.event, state, imported=True)
        case events.StateChanged():
            data = {"previous": event.previous.value}
            yield Entry(Type.STATE_CHANGED, event.state.value, data=data)
        case Send() if not (record.ended or state.work.ending):
            yield Entry(Type.MESSAGE_QUEUED, "Note" if event.note else "Queued", event.text)
        case events.TurnStarted():
            yield Entry(Type.TURN_STARTED, f"Turn {record.turns}", event.message)
        case events.AttemptStarted():
            yield Entry(Type.ATTEMPT_STARTED, f"Attempt {record.attempts}")
        case events.SessionJoined():
            yield Entry(Type.SESSION_STARTED, event.id)
        case events.SleepStarted():
            yield Entry(Type.AGENT_SLEEPING, record.activity, "", {"until": timestamp(event.until)})
        case events.TurnNudged():
            yield Entry(Type.TURN_NUDGED, "Not finished yet", data={"why": event.why.value})
        case events.TurnCompleted():
            data = {"reply": state.mask(state.saved.reply)}
            yield Entry(Type.TURN_COMPLETED, "Turn completed", data=data)
        case events.CheckStarted():
            yield Entry(Type.CHECK_STARTED, state.clean(event.command))
        case events.CheckFinished(exit_code=code):
            output = tail(state.mask(event.output)) if code != 0 else ""
            yield Entry(Type.CHECK_FINISHED, state.clean(event.command), output, {"exitCode": code})
        case events.SetUpStarted():
            yield Entry(Type.COMMAND_STARTED, state.clean(event.command))
        case events.SetUpFinished():
            ran = codex.CommandFinished("", event.command, event.exit_code, event.output)
            yield from _activity(ran, state)
        case events.ReviewStarted():
            yield Entry(Type.TOOL_USED, "Reviewing the diff")
        case events.ProtectedRestored() if paths := [*event.restored, *event.deleted]:
            listed = one_line(", ".join(paths), 500)
            yield Entry(Type.WARNING, "Warning", f"Protected files were put back: {listed}")
        case events.ReserveUnknown():
            problem = "The provider reports no usage windows, so the reserve cannot be kept."
            yield Entry(Type.WARNING, "Warning", problem)
        case events.FilesUndone():
            title, files = "Redone" if event.redo else "Undone", plural(len(event.paths), "file")
            yield Entry(Type.FILES_UNDONE, title, files, {"redo": event.redo})
        case events.BranchClosed():
            yield Entry(Type.BRANCH_CLOSED, event.status.title(), data={"status": event.status})
        case events.ModelChanged():
            message = (
                f"{event.fault.message}\nGoing on with {event.model} in place of {record.model}."
            )
            data = {"fault": event.fault.kind.value, "seconds": 0, "model": event.model}
            yield _notice(state, Type.RUN_RETRYING, "Other model", message, True, **data)
        case events.Warned():
            yield Entry(Type.WARNING, "Warning", event.text)
        case events.RelayFailed():
            yield Entry(Type.WARNING, "Warning", f"No relay, so this session goes on: {event.why}")
        case events.RelayWouldLoop() if session := state.saved.session:
            problem = (
                f"A fresh session starts at {session.first_context:,} tokens, so relaying would "
                'loop. Codex compacts instead; raise "handoff.thresholdRatio" to relay.'
            )
            yield Entry(Type.WARNING, "Warning", problem)
        case events.Crashed():
            yield Entry(Type.INTERNAL_ERROR, "Traceback", event.traceback)
        case events.HandoffWritten():
            outlook = " A fresh session takes over." if event.relay else ""
            message = f"{event.reason} The handoff is in {event.path}.{outlook}"
            data = {"path": state.mask(event.path), "relay": event.relay}
            yield Entry(
                Type.HANDOFF_WRITTEN, "Handoff written", message, data, (Audience.PROGRAMS,)
            )
        case events.RunStarted():
            title = "Resumed" if record.attempts else "Started"
            yield _notice(state, Type.RUN_STARTED, title, record.goal)
        case events.Compacted():
            yield _notice(state, Type.RUN_COMPACTED, "Compacted", "Codex compacted its context.")
        case events.WentSilent():
            yield _waiting(state, event)
        case events.BackoffStarted():
            yield _pausing(state, event)
        case events.RunEnded():
            # It keeps its id if it must be sent again.
            id = f"evt_{record.id}_{state.saved.endings}"
            yield msgspec.structs.replace(_ended(state, event.ending), id=id)


def _activity(event: codex.CodexEvent, state: RunState, **data: bool) -> Iterator[Entry]:
    match event:
        case codex.CommandStarted():
            shown = state.clean(event.command, _COMMAND_CHARACTERS)
            yield Entry(Type.COMMAND_STARTED, shown, data=data)
        case codex.CommandFinished(exit_code=code):
            shown = state.clean(event.command, _COMMAND_CHARACTERS)
            output = state.clean(event.output, _COMMAND_CHARACTERS) if code else ""
            yield Entry(Type.COMMAND_FINISHED, shown, output, {"exitCode": code, **data})
        case codex.FilesChanged():
            for change in event.changes:
                path, workspace = PurePath(change.path), state.saved.workspace
                shown = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
                yield Entry(
                    Type.FILE_CHANGED, state.clean(shown), "", {"change": change.kind, **data}
                )
        case codex.AgentMessage(text=text) if text.strip():
            yield Entry(Type.AGENT_MESSAGE, "Codex", text, data)
        case codex.UserMessage():
            yield Entry(Type.USER_MESSAGE, "User", event.text, data)
        case codex.ToolUsed():
            yield Entry(Type.TOOL_USED, state.clean(event.name), data=data)
        case codex.PlanUpdated():
            lines = (f"[{'x' if step.done else ' '}] {step.text}" for step in event.steps)
            yield Entry(Type.PLAN_UPDATED, "Plan", "\n".join(lines), data)
        case codex.Reconnecting():
            yield Entry(Type.CODEX_RECONNECTING, "Reconnecting", event.message, data)
        case codex.Complaint():
            yield Entry(Type.CODEX_ERROR, "Codex reported", event.message, data)


def _waiting(state: RunState, event: events.WentSilent) -> Entry:
    command, outlook = f"hi-codex retry {state.record.id}", ""
    if isinstance(event, events.NearlyStalled):
        left = state.config.stall_timeout_ms / 1000 - event.seconds
        outlook = f" It will be restarted in {duration(left)}."
    message = (
        f"No progress for {duration(event.seconds)}.{outlook} Last: {state.record.activity}\n"
        f"To restart it now: {command}"
    )
    data = {"command": command, "routine": not event.tell_people}
    return _notice(state, Type.RUN_WAITING, "Waiting", message, event.tell_people, **data)


def _pausing(state: RunState, pause: events.BackoffStarted) -> Entry:
    count, when = pause.streak.counts[pause.fault.kind], f"in {duration(pause.seconds)}"
    kind, title, outlook, is_news = Type.RUN_RETRYING, "Retrying", f"Retry {count} {when}.", False
    if isinstance(pause, events.LimitWaitStarted):
        kind, title, is_news = Type.RUN_LIMITED, "Usage limit", pause.stated and pause.seconds > 60
        verb = "Resuming" if pause.stated else "Trying again"
        outlook = f"{verb} at {local_time(pause.until.timestamp())}, {when}."
    message = f"{state.clean(pause.fault.message, 2000)}\n{outlook}"
    command = f"hi-codex retry {state.record.id}"
    data = {"command": command, "fault": pause.fault.kind.value, "seconds": pause.seconds}
    return _notice(state, kind, title, message, is_news or count == 1, **data)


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
        return _notice(state, Type.RUN_COMPLETED, title, message, True, command=command)
    if record.question:
        command = answer_command(record.id, ending.more)
        lines = [*question_lines(record.question), f"To answer: {command}", record.reason, facts]
        data = {"command": command, "question": msgspec.to_builtins(record.question)}
        return _notice(state, Type.RUN_STOPPED, "Needs input", "\n".join(lines), True, **data)
    command = f"hi-codex --resume --run {record.id} {ending.more}".strip()
    message = f"{record.reason}\n{facts}\nTo carry on: {command}"
    if record.state is State.STOPPED:
        return _notice(state, Type.RUN_STOPPED, "Stopped", message, command=command)
    title = "Spent" if record.outcome is Outcome.SPENT else "Failed"
    return _notice(state, Type.RUN_FAILED, title, message, True, command=command)


def _notice(
    state: RunState, kind: Type, title: str, message: str, for_people: bool = False, /, **data: Any
) -> Entry:
    for_people &= not state.record.batch or bool(state.record.question)  # a batch tells the rest
    audiences = (Audience.PROGRAMS, Audience.PEOPLE) if for_people else (Audience.PROGRAMS,)
    return Entry(kind, f"{title}: {one_line(state.record.goal, 60)}", message, data, audiences)
