"""All that `next_step` decides from: what is stored, the settings, and the work under way."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config.handoff import Handoff
from hi_codex.config.schema import Config
from hi_codex.records.evidence import Evidence, Unfinished
from hi_codex.records.run_record import MAX_TEXT, Ending, RunRecord
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.spending import Spending, summed
from hi_codex.text import cut_middle

_MOST_FOLLOWUPS = 20
FOLLOWUP_CHARACTERS = 8000


class CheckFailure(NamedTuple):
    command: str
    exit_code: int | None  # None if it timed out
    output: str
    missing: Sequence[str] = ()  # if it failed only on a clean checkout, what that lacks


class FaultStreak(msgspec.Struct):
    """The faults since Codex last did any work."""

    counts: dict[FaultClass, int] = {}
    probes: int = 0  # of a usage limit that names no reset
    limited_seconds: float = 0
    patient_since: float | None = None


class Repeats(msgspec.Struct):
    """The attempts in a row that ended without an answer and took no new step."""

    seen: set[int] = set()
    count: int = 0
    idle: int = 0  # those that changed no file either


class AttemptState(msgspec.Struct):
    """What the latest `codex exec` process has shown."""

    running: dict[str, None] = {}  # commands, oldest first
    work: set[int] = set()  # the fingerprints of its steps
    streamed: Evidence = msgspec.field(default_factory=Evidence)  # for when there is no rollout
    remarks_sent: int = 0  # how many of `to_tell` its message holds
    abandoned_for: Fault | None = None


class Work(msgspec.Struct):
    """What is known only from one start or resume to its ending."""

    attempt: AttemptState = msgspec.field(default_factory=AttemptState)
    streak: FaultStreak = msgspec.field(default_factory=FaultStreak)
    repeats: Repeats = msgspec.field(default_factory=Repeats)
    prepared: bool = False  # the files were noted before the work
    files_may_differ: bool = False  # the files may have changed since the latest checkpoint
    unprotected: Sequence[str] = ()  # protected files that could not be put back
    tampered: Sequence[str] = ()  # those that changed during the checks
    checked: bool = False  # this and the next two are of the latest turn
    reviewed: bool = False
    old_code_checked: bool = False
    changed_files: bool | None = None  # whether that turn changed any; None if unknown
    is_assuming: bool = False  # that turn was told to answer its own question
    audit_rounds: int = 0  # since the user's last message
    is_stuck: bool = False  # the latest audit round changed no file, and left as much to do
    uncommitted_turns: int = 0  # the turns in a row whose work could not be committed
    fallback: str | None = None  # the model in the place of the run's own
    limit_waived: bool = False  # `retry` has lifted the reserve for the rest of the turn
    nudge_reason: Unfinished | None = None
    relay_reason: str = ""  # set while a relay is due
    was_overspent: bool = False  # before the latest response
    told_of_wait: bool = False  # people have heard that the run waits, and not yet that it goes on
    check_failure: CheckFailure | None = None
    fruitless_turns: int = 0  # the turns in a row that changed no file before a check
    is_pushed: bool = False  # the pull request has the latest turn's work
    followed: bool = False  # and there is nothing more to do about it
    ending: Ending | None = None  # once it is set, no more work is taken up
    restart: bool = False  # a command came after the ending was decided


class RunState(msgspec.Struct):
    saved: SavedRun
    config: Config
    handoff: Handoff
    mask: Callable[[str], str]
    in_ci: bool = False
    chosen_model: str | None = None  # by the flags or Codex's settings, when the run was opened
    conversation: bool = False  # a person or a pipe may send more turns
    at_prompt: bool = False  # a person reads each reply
    summarized_once: bool = False
    told_of_silence_at: float = -math.inf  # in the run's own seconds
    work: Work = msgspec.field(default_factory=Work)

    @property
    def record(self) -> RunRecord:
        return self.saved.record

    @property
    def audits(self) -> bool:
        """Return whether a turn is audited before the run ends as done."""
        return self.config.audit and self.config.summary.mode == "model" and not self.at_prompt

    @property
    def is_read_only_by_default(self) -> bool:
        unchosen = self.saved.sandbox_unchosen and not self.at_prompt
        return unchosen and self.record.sandbox == "read-only"

    def spend(self, spending: Spending) -> None:
        self.record.usage += spending.usage
        self.record.spending = summed([*self.record.spending, spending])

    def note_followup(self, text: str) -> None:
        """Keep a later message of the user's, for those who judge the work."""
        saved = self.saved
        saved.followups.append(self.clean(text, FOLLOWUP_CHARACTERS))
        if len(saved.followups) > _MOST_FOLLOWUPS:
            del saved.followups[0]
            saved.followups_dropped += 1

    def clean(self, text: str, limit: int = MAX_TEXT, file: str = "") -> str:
        """Mask and shorten a text for storing and sending. `file` holds the whole text."""
        whole = str(Path(self.saved.folder, file)) if file else "Codex's session"
        return cut_middle(self.mask(text), limit, whole)
