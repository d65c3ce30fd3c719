"""The entries of a run's log. Some are also sent as notices: all to programs, a few to people."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import msgspec

from hi_codex.codex import events as codex
from hi_codex.records.event_types import EventType
from hi_codex.run.state import RunState
from hi_codex.status.wording import title_of
from hi_codex.text import tail
from hi_codex_notifiers import Audience

PROGRAMS = (Audience.PROGRAMS,)

_COMMAND_CHARACTERS = 2000
_PASSED_CHARACTERS = 500
_MASKED_CHARACTERS = 32_000  # far more than is kept, so that a private key is seen whole


class Entry(msgspec.Struct, gc=False):
    """One entry of the log. The recorder masks `message`, and all else must come masked."""

    type: EventType
    title: str
    message: str = ""
    data: dict[str, Any] = {}
    audiences: tuple[Audience, ...] = ()  # none, for an entry that is only logged and shown
    id: str = ""


Entries = Iterable[Entry]


def warning(text: str) -> Entry:
    return Entry(EventType.WARNING, "Warning", text)


def notice(
    state: RunState,
    kind: EventType,
    title: str,
    message: str,
    for_people: bool = False,
    /,
    **data: Any,
) -> Entry:
    for_people &= not state.record.batch or bool(state.record.question)  # a batch tells the rest
    audiences = (*PROGRAMS, Audience.PEOPLE) if for_people else PROGRAMS
    whole = f"{title}: {title_of(state.record.goal, 60)}"
    return Entry(kind, whole, message, data | {"label": title}, audiences)


def logged_output(output: str, exit_code: int | None, state: RunState) -> str:
    """Return the output as the log keeps it. Of a command that passed, that is only the end."""
    if exit_code != 0:
        return state.clean(output, _COMMAND_CHARACTERS)
    masked = state.mask(output[-_MASKED_CHARACTERS:])
    return masked if len(masked) <= _PASSED_CHARACTERS else f"…\n{tail(masked, _PASSED_CHARACTERS)}"


def activity(event: codex.CodexEvent, state: RunState, **data: bool) -> Entries:
    match event:
        case codex.CommandStarted():
            shown = state.clean(event.command, _COMMAND_CHARACTERS)
            yield Entry(EventType.COMMAND_STARTED, shown, data=data)
        case codex.CommandFinished(exit_code=code):
            shown = state.clean(event.command, _COMMAND_CHARACTERS)
            output = logged_output(event.output, code, state)
            facts = {"exitCode": code, "failed": event.failed, **data}
            yield Entry(EventType.COMMAND_FINISHED, shown, output, facts)
        case codex.FilesChanged():
            for change in event.changes:
                path, workspace = PurePath(change.path), state.saved.workspace
                shown = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
                yield Entry(
                    EventType.FILE_CHANGED, state.clean(shown), "", {"change": change.kind, **data}
                )
        case codex.AgentMessage(text=text) if text.strip():
            yield Entry(EventType.AGENT_MESSAGE, "Codex", text, data)
        case codex.UserMessage():
            yield Entry(EventType.USER_MESSAGE, "User", event.text, data)
        case codex.ToolUsed():
            yield Entry(EventType.TOOL_USED, state.clean(event.name), data=data)
        case codex.PlanUpdated():
            lines = (f"[{'x' if step.done else ' '}] {step.text}" for step in event.steps)
            yield Entry(EventType.PLAN_UPDATED, "Plan", "\n".join(lines), data)
        case codex.Reconnecting():
            yield Entry(EventType.CODEX_RECONNECTING, "Reconnecting", event.message, data)
        case codex.Complaint():
            yield Entry(EventType.CODEX_ERROR, "Codex reported", event.message, data)
