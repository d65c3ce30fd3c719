"""A handoff's data, from which its document is rendered and the next handoff is built."""

from typing import Literal

import msgspec

from hi_codex.codex.events import FileChange, PlanStep
from hi_codex.file_format import FORMAT
from hi_codex.handoff.account import NamedFile
from hi_codex.handoff.checks import is_check
from hi_codex.handoff.tree import Tree
from hi_codex.recap.facts import CommandResult

Status = Literal["in_progress", "ready", "blocked", "closed"]


class SessionWork(msgspec.Struct, rename="camel"):
    """One session's part of the work."""

    session_id: str
    requests: list[str] = []  # the user's own words
    done: list[str] = []  # in the model's words
    commands: list[CommandResult] = []
    commands_run: int = 0
    files: list[FileChange] = []
    # An older release kept these only among the commands.
    checks: list[CommandResult] | msgspec.UnsetType = msgspec.UNSET

    def check_results(self) -> list[CommandResult]:
        if self.checks is not msgspec.UNSET:
            return self.checks
        return [each for each in self.commands if is_check(each.command)]


class HistoryEntry(msgspec.Struct, rename="camel"):
    """A line of the history."""

    id: str
    time: str
    session_id: str
    title: str


class HandoffManifest(msgspec.Struct, rename="camel", kw_only=True):
    """The data of one handoff. Every text here is masked."""

    format: int = FORMAT
    id: str
    time: str = ""
    status: Status = "ready"
    dump: bool = False  # it stands in for a handoff, and does not count as one
    automatic: bool = False  # it was written during the work, whatever its status is now
    run_id: str = ""  # of the supervised run that wrote it
    title: str = ""
    session_id: str = ""
    read_at: float = 0  # when the session was read, which a side call can put well before `time`
    rollout_end: int = 0  # how much of the rollout it covers
    context_tokens: int = 0
    context_window: int | None = None
    tokens_spent: int = 0
    why_facts_only: str = ""
    legs: list[SessionWork] = []  # oldest first
    history: list[HistoryEntry] = []  # this handoff is the last
    decisions: list[str] = []
    rejected: list[str] = []
    architecture: list[str] = []
    relevant: list[NamedFile] = []
    risks: list[str] = []
    next_step: str = ""
    missing_paths: list[str] = []  # paths that the model named, and that do not exist
    outcome: str = ""
    last_reply: str = ""
    plan: list[PlanStep] = []
    checks: list[str] = []
    check_exits: dict[str, int | None] = {}  # of each of those, when the supervisor last ran it
    notes: list[str] = []
    cut_short: list[str] = []
    tree: Tree | None = None  # None outside git

    @property
    def asked_for(self) -> bool:
        """Tell whether the user handed off. An older release shows it by the status alone."""
        return not (self.automatic or self.status == "in_progress")

    @property
    def requests(self) -> list[str]:
        """Return the goal, and then the user's later instructions."""
        return [request for leg in self.legs for request in leg.requests]
