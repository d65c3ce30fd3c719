"""Which of a run's events are shown at each level of detail, and how briefly. No I/O."""

from collections import Counter
from collections.abc import Iterator

from hi_codex.cli.output import Detail
from hi_codex.cli.terminal.describe import ENDINGS, NOTICES, Block, describe, exit_text, indented
from hi_codex.codex.events import SUPERVISOR_MARK
from hi_codex.records.event_types import EventType
from hi_codex.records.logged_commands import has_failed
from hi_codex.status.wording import failure_lines, title_of
from hi_codex.text import one_line
from hi_codex_notifiers import Notification

_VERBOSE_ONLY = (
    *(EventType.SUMMARY_READY, EventType.PLAN_UPDATED),
    *(EventType.CHECK_STARTED, EventType.JUDGING_STARTED),
)


class Transcript:
    def __init__(self, detail: Detail, *, omit_reply: bool = False) -> None:
        """Start a transcript. `omit_reply` is for a caller that prints the final reply itself."""
        self._detail, self._omit_reply = detail, omit_reply
        self._goal: str | None = None
        self._running = Counter[str]()
        self._last_shown: Notification | None = None
        self._held: list[Block] = []  # a message that may turn out to be the final reply

    @property
    def ends_with_failed_check(self) -> bool:
        return bool(self._last_shown and self._last_shown.type == EventType.CHECK_FINISHED)

    def entries(self, event: Notification) -> list[Block]:
        # Only a verbose view shows a command's output, which is slow to lay out.
        is_brief = event.type == EventType.COMMAND_FINISHED and self._detail is not Detail.VERBOSE
        if (full := Block("") if is_brief else describe(event)) is None:
            return []
        if self._detail is Detail.VERBOSE:
            return [full]
        if self._detail is Detail.QUIET:
            return [full] if event.type in (EventType.WARNING, *ENDINGS) else []
        if not (entries := list(self._brief(event, full))):
            return []
        self._last_shown = event
        if event.type == EventType.WARNING:
            return entries
        held, self._held = self._held, []
        if self._omit_reply and event.type == EventType.AGENT_MESSAGE:
            self._held, entries = entries, []
        return entries if event.type == EventType.RUN_COMPLETED else [*held, *entries]

    def _brief(self, event: Notification, full: Block) -> Iterator[Block]:
        match event.type:
            case EventType.RUN_STARTED:
                if self._goal is None:
                    yield Block(f"{full.head}: {title_of(event.message, 100)}", "dim", clipped=True)
                self._goal = event.message
            case EventType.TURN_STARTED:
                if event.message != self._goal:
                    said = title_of(event.message.removeprefix(SUPERVISOR_MARK), 100)
                    yield Block(f"▸ {event.title}: {said}", "dim", clipped=True)
            case EventType.COMMAND_STARTED:
                self._running[event.title] += 1
                yield full._replace(clipped=True)
            case EventType.COMMAND_FINISHED:
                yield from self._command_finished(event)
            case EventType.CHECK_FINISHED:
                if event.data.get("exitCode") != 0:  # the closing block tells of a pass
                    how = "fails before the work" if event.data.get("beforeWork") else "failed"
                    head = f"✗ The check {how} ({exit_text(event)}): {one_line(event.title, 200)}"
                    output = "\n".join(failure_lines(event.message))
                    yield Block(head, "red", indented(output), clipped=True)
            case kind if kind in NOTICES and kind not in ENDINGS:
                mark, style = NOTICES[kind]
                yield Block(f"{mark} {indented(event.message).lstrip()}", style)
            case kind if kind not in _VERBOSE_ONLY:
                yield full

    def _command_finished(self, event: Notification) -> Iterator[Block]:
        """Name the command again only if it failed and other lines have come between."""
        last, failed = self._last_shown, has_failed(event)
        is_above = last and (last.type, last.title) == (EventType.COMMAND_STARTED, event.title)
        # A subagent's commands and imported ones have no event for their start.
        if not self._running[event.title] or (failed and not is_above):
            yield Block(f"$ {one_line(event.title, 200)}", "bold", clipped=True)
        self._running[event.title] -= 1
        if self._running[event.title] <= 0:
            del self._running[event.title]
        if failed:
            head = ": ".join([exit_text(event), *failure_lines(event.message)[-1:]])
            yield Block(f"  {head}", "red", clipped=True)
