"""When a session is reminded of its filling context, and in what words."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import msgspec

from hi_codex.codex.sizes import estimate_tokens
from hi_codex.config.handoff import Handoff
from hi_codex.file_format import FORMAT
from hi_codex.files import DamagedFileError, read_json
from hi_codex.handoff.host import HostSession
from hi_codex.handoff.manifest import HandoffManifest
from hi_codex.text import one_line


class ReminderLevel(IntEnum):
    WARNING = 1
    THRESHOLD = 2
    BLOCK = 3


class ReminderState(msgspec.Struct, rename="camel"):
    """What the hook remembers of one session."""

    format: int = FORMAT
    level: int = 0  # of the last reminder
    reminded_at: float = 0
    blocked_at: float = 0  # when the last desktop notice of a pause was raised
    compacted_at: float = 0  # a count of tokens from before then no longer compares

    @classmethod
    def read(cls, file: Path) -> "ReminderState":
        try:
            return read_json(file, cls, remedy="")
        except (FileNotFoundError, DamagedFileError):  # at worst, a reminder comes early
            return cls()


@dataclass
class ContextFill:
    tokens: int
    reported_window: int | None
    options: Handoff

    @property
    def threshold(self) -> int:
        return self.options.threshold(self.reported_window)

    @property
    def warning_level(self) -> float:
        return self.threshold * self.options.warn_ratio

    def is_fresh(self, last: HandoffManifest | None, state: ReminderState) -> bool:
        if last is None or last.read_at < state.compacted_at:
            return False
        then = last.context_tokens or estimate_tokens(last.rollout_end)
        return self.tokens - then < self.options.regrowth(self.reported_window)

    @property
    def blocks(self) -> bool:
        return self.options.hard_block and self.tokens >= self.threshold

    def due(self, state: ReminderState, now: float) -> ReminderLevel | None:
        """Return the reminder that is due. A higher level does not wait for the cooldown."""
        if self.tokens < self.warning_level:
            return None
        level = ReminderLevel.THRESHOLD if self.tokens >= self.threshold else ReminderLevel.WARNING
        cooled = _is_over(self.options.cooldown_minutes, state.reminded_at, now)
        return level if cooled or level > state.level else None

    def block_notice_due(self, state: ReminderState, now: float) -> bool:
        return _is_over(self.options.hard_block_cooldown_minutes, state.blocked_at, now)

    def __str__(self) -> str:
        window = self.options.window(self.reported_window)
        return (
            f"Tokens now: {self.tokens:,}. Handoff threshold: {self.threshold:,}. "
            f"Context window: {f'{window:,}' if window else 'unknown'}."
        )


def for_user(level: ReminderLevel, fill: ContextFill, document: Path) -> str:
    if level is ReminderLevel.WARNING:
        return f'The context is filling up. {fill} Say "hand off" to save the progress.'
    if level is ReminderLevel.BLOCK:
        return (
            f'The context is nearly full. {fill} Work is paused until you say "hand off". '
            'Then start a new session and say "continue from handoff".'
        )
    return (
        f"The context is nearly full. {fill} A handoff is being written to {document}. "
        'Start a new session and say "continue from handoff".'
    )


FOR_MODEL = {
    ReminderLevel.WARNING: "Carry on with the user's request, and mention this once in your reply.",
    ReminderLevel.THRESHOLD: "Finish the step at hand, start no long one, and tell the user this.",
    ReminderLevel.BLOCK: (
        "Pause: do not start on the user's request. Give them this warning in full, even if "
        "you have given it before, and end your turn."
    ),
}


def _is_over(minutes: float, since: float, now: float) -> bool:
    return not 0 <= now - since < minutes * 60  # a clock that was set back ends it too


def notice_title(name: str, session: HostSession, options: Handoff) -> str:
    if not options.notify_session_label:
        return "Time to hand off"
    label = one_line(name or session.workspace.name, 200)[: options.notify_session_label_chars]
    return f"{label.rstrip()} ({session.id[:8]}): time to hand off"
