"""Events and records in words, the same on a terminal, in a pipe and in `logs`."""

from typing import NamedTuple

from hi_codex.clock import now
from hi_codex.records.event_types import EventType
from hi_codex.records.logged_commands import has_failed
from hi_codex.records.run_record import RunRecord
from hi_codex.status.styles import style_of
from hi_codex.status.wording import window_texts
from hi_codex.text import duration, one_line
from hi_codex_notifiers import Notification

_CHANGE_MARKS = {"added": "+", "changed": "~", "deleted": "-"}
_OUTPUT_LINES = 4
NOTICES: dict[str, tuple[str, str]] = {
    EventType.RUN_WAITING: ("…", "yellow"),
    EventType.RUN_RETRYING: ("↻", "yellow"),
    EventType.RUN_RECOVERED: ("↻", "green"),
    EventType.APPROVAL_DECIDED: ("◆", "cyan"),
    EventType.RUN_LIMITED: ("◷", "yellow"),
    EventType.RUN_COMPACTED: ("◆", "cyan"),
    EventType.HANDOFF_WRITTEN: ("◆", "cyan"),
    EventType.RUN_COMPLETED: ("✓", "green"),
    EventType.RUN_FAILED: ("✗", "red"),
    EventType.RUN_STOPPED: ("■", "yellow"),
}
ENDINGS = (EventType.RUN_COMPLETED, EventType.RUN_FAILED, EventType.RUN_STOPPED)


class Block(NamedTuple):
    head: str
    style: str = ""
    body: str = ""
    markdown: bool = False
    clipped: bool = False  # the head is cut at the terminal's edge


def describe(event: Notification) -> Block | None:
    """Describe the event in full, or return None if it is only for programs."""
    title, message, data = event.title, event.message, event.data
    match event.type:
        case EventType.COMMAND_STARTED:
            return Block(f"$ {one_line(title, 200)}", "bold")
        case EventType.CHECK_STARTED:
            where = " a clean checkout" if data.get("onCommit") else ""
            return Block(f"? checking{where}: {one_line(title, 200)}", "bold")
        case EventType.COMMAND_FINISHED | EventType.CHECK_FINISHED:
            head = f"  {exit_text(event)}: {one_line(title, 60)}"
            tail = (one_line(line, 200) for line in message.splitlines()[-_OUTPUT_LINES:])
            return Block(head, "red" if has_failed(event) else "dim", indented("\n".join(tail), 4))
        case EventType.FILE_CHANGED:
            return Block(f"{_CHANGE_MARKS.get(data.get('change', ''), '~')} {title}", "cyan")
        case EventType.AGENT_MESSAGE | EventType.SUMMARY_READY:
            return Block("", body=message, markdown=True)
        case EventType.JUDGING_FINISHED if message:
            return Block(f"✗ {title}:", "yellow", indented(message))
        case EventType.TOOL_USED | EventType.JUDGING_STARTED:
            return Block(f"• {title}", "dim")
        case EventType.PLAN_UPDATED:
            return Block("• Plan", "dim", indented(message))
        case EventType.USER_MESSAGE | EventType.MESSAGE_QUEUED | EventType.TURN_STARTED:
            return Block(f"▸ {title}: {one_line(message, 100)}", "dim")
        case EventType.CODEX_RECONNECTING:
            return Block(f"↻ {one_line(message, 200)}", "yellow")
        case EventType.WARNING:
            return Block(f"hi-codex: warning: {message}", "yellow")
        case EventType.RUN_STARTED:
            return Block(f"Run {event.run.get('id')}", "dim")
        case EventType.PULL_REQUEST_CHANGED:
            return Block(f"◆ {message}", "cyan")
        case EventType.AGENT_SLEEPING:
            return Block(f"… {title}", "dim")
        case EventType.TURN_NUDGED:
            return Block("↻ Codex stopped before it had finished, and is told to go on.", "dim")
        case kind if kind in NOTICES:
            mark, style = NOTICES[kind]
            # A completion ends with the last reply, which has just been shown.
            return Block(f"{mark} {title}", f"bold {style}", indented(data.get("account", message)))
    return None


def exit_text(event: Notification) -> str:
    code = event.data.get("exitCode")
    if code is None:
        return "no exit code"
    return "found nothing" if code and not has_failed(event) else f"exit {code}"


def status_bar(record: RunRecord) -> str:
    """Write the status line, with the main facts first since a narrow window cuts the rest."""
    if not record.goal:
        return "Type a goal, or /help"
    label = style_of(record.state, record.outcome).label
    parts = ["Codex waits for your answer" if record.question else label]
    if record.resume_at:
        parts.append(f"again in {duration(round((record.resume_at - now()).total_seconds()))}")
    parts += [duration(round(record.elapsed)), f"turn {record.turns}"]
    if (fill := record.context_fill) is not None:
        parts.append(f"context {fill:.0%}")
    parts += window_texts(record.usage_windows, now().timestamp())
    if record.queued:
        parts.append(f"{record.queued} queued")
    if record.summarizing:
        parts.append("summarizing")
    return " · ".join(filter(None, [*parts, one_line(record.activity)]))


def indented(text: str, width: int = 2) -> str:
    return "\n".join(" " * width + line for line in text.splitlines())
