"""What an action will do and what it has done, as parts that each front end lays out itself."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from hi_codex.errors import Hint
from hi_codex.workspace.landing import Verdict as LandingVerdict

if TYPE_CHECKING:
    from hi_codex.run.recorder import Recorder
    from hi_codex.run.state import RunState

# How a run's own supervisor lends its state to an action, since it holds the run's lock.
Hold = Callable[[], AbstractContextManager[tuple["RunState", "Recorder"]]]

__all__ = ["ActionResult", "Effect", "Files", "Hint", "Hold", "LandingVerdict", "Part", "Proposal"]


class Effect(StrEnum):
    """What a proposal says of a file."""

    CHANGED = "changed"
    BLOCKING = "blocking"
    RESTORED = "restored"
    DELETED = "deleted"
    KEPT = "kept"
    NOT_COVERED = "notCovered"


class Files(NamedTuple):
    """A list of files under a heading. An empty one is not shown."""

    effect: Effect
    heading: str
    paths: Sequence[str]  # exact, and not masked
    remarks: Mapping[str, str] = {}  # by path


Part = str | Files | Hint  # a string is a sentence, or a line of a command's output


class ActionResult(NamedTuple):
    parts: Sequence[Part]
    succeeded: bool = True
    address: str | None = None  # of a pull request


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """An action that has been planned. Nothing changes until `apply` is called."""

    question: str  # with which a terminal asks for consent
    explanation: str  # for a page: what the action does, or why there is nothing to do
    parts: Sequence[Part]
    apply: Callable[[], ActionResult]  # it blocks, and must be called outside any event loop
    cautions: Sequence[str] = ()
    is_blocked: bool = False  # `parts` says what is in the way
    is_empty: bool = False  # there is nothing to do, so `apply` needs no consent and only says so
    details: object = None  # whatever else must be the same when a page confirms the proposal
    verdict: LandingVerdict | None = None

    @property
    def is_possible(self) -> bool:
        return not (self.is_blocked or self.is_empty)
