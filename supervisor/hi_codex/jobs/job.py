"""The handle for a job, which is a run or a batch. Its methods block, and print nothing."""

import abc
import contextlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from hi_codex.errors import HiCodexError
from hi_codex.jobs.branch_owner import ANYBODY, BranchOwner, Caller
from hi_codex.jobs.commands import Command, FailedAtOnceError, Stop, UndeliveredError
from hi_codex.jobs.starting import start_supervisor
from hi_codex.records.batch_record import BatchRecord
from hi_codex.records.run_record import Doubt, RunRecord
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import SavedRun, with_kept
from hi_codex.records.store import Store
from hi_codex.run.inbox import ANSWER_SECONDS, Inbox, effect_of, refusal_of
from hi_codex.run.turns.effects import Effect
from hi_codex.status.actions import ACTIONS, is_in_review
from hi_codex.status.status import Status, status_of

if TYPE_CHECKING:  # most commands only read a record, and should not wait for these imports
    from hi_codex.jobs.proposals import Proposal
    from hi_codex.run.changes.diffs import Changes

R = TypeVar("R", RunRecord, BatchRecord)

POLL_SECONDS = 0.05


class Job(BranchOwner, Generic[R]):
    store: ClassVar[Store]

    def __init__(self, id: str, caller: Caller = ANYBODY) -> None:
        self.id, self.caller = id, caller

    @property
    def kind(self) -> str:
        return self.store.kind

    def exists(self) -> bool:
        return self.store.exists(self.id)

    @abc.abstractmethod
    def saved(self) -> SavedRun | SavedBatch:
        """Return what a resume needs. It is exact, and so not masked."""

    @abc.abstractmethod
    def record(self) -> R:
        """Return the record, brought up to date with a kill or with a commit on its branch."""

    def refresh(self) -> None:
        """Ask GitHub what has become of the open pull request of a job that has ended."""
        with contextlib.suppress(HiCodexError, OSError):  # the record then stays as it is
            record = self.record() if self.exists() else None
            if record and record.ended and record.pull_request and is_in_review(record):
                from hi_codex.jobs.pull_requests import read_again

                if pull := read_again(record.cwd, record.pull_request, self.settings()):
                    self.note_pull_request(pull)

    def status(self) -> Status:
        return status_of(self.record())

    @abc.abstractmethod
    def wait(self) -> R:
        """Wait until the job has ended, and nothing is about to wake it."""

    @abc.abstractmethod
    def changes(self, turn: int | None = None) -> "Changes":
        """Return what the job, or one turn of a run, has changed."""

    @abc.abstractmethod
    def doubts(self) -> list[Doubt]:
        """List the doubts about `changes`."""

    def propose(self, action: str, **options: Any) -> "Proposal":
        """Plan one of `ACTIONS`."""
        if not (plan := getattr(self, ACTIONS[action].method, None)):
            raise HiCodexError(
                f"A {self.kind} has no {action}. `hi-codex show {self.id}` lists its runs."
            )
        proposal: Proposal = plan(**options)
        return proposal

    def plan_land(self, squash: bool = False) -> "Proposal":
        from hi_codex.jobs.landing import propose_land

        return propose_land(self, squash=squash)

    def plan_pull_request(self) -> "Proposal":
        """Plan a push. It is not among `ACTIONS`, because only the terminal may ask for one."""
        from hi_codex.jobs.pull_requests import propose_pull_request

        return propose_pull_request(self)

    def plan_hand_back(self) -> "Proposal":
        from hi_codex.jobs.landing import propose_hand_back

        return propose_hand_back(self)

    def plan_discard(self) -> "Proposal":
        from hi_codex.jobs.landing import propose_discard

        return propose_discard(self)

    @abc.abstractmethod
    def why_kept(self) -> str | None:
        """Say what work `prune` would lose, or return None if the job can go."""

    @abc.abstractmethod
    def prune(self) -> None:
        """Remove the job, with its worktree and branch."""

    def _environment(self) -> dict[str, str]:
        saved = self.saved()
        kept: Mapping[str, str] = saved.environment if self.caller.is_server else {}
        return with_kept(os.environ, kept) | {"CODEX_HOME": saved.codex_home}

    def _is_attended(self, posted: int = 0) -> bool:
        """Return whether the job has a supervisor, or another sender is about to start one."""
        pending = Inbox(self.store.folder(self.id)).pending()
        return self.store.is_supervised(self.id) or len(pending) > posted

    def _deliver(self, command: Command) -> Effect:
        posted = Inbox(self.store.folder(self.id)).post(command)
        deadline = time.monotonic() + ANSWER_SECONDS
        try:
            while posted.exists():
                if refusal_of(posted).exists() or time.monotonic() > deadline:
                    raise UndeliveredError(
                        f"{self.kind.title()} {self.id} did not take the command, so it was "
                        "withdrawn. If its hi-codex is suspended in a terminal, bring that back "
                        "to the foreground. If it is an older version, stop it and resume it."
                    )
                if isinstance(command, Stop) and not self._is_attended(posted=1):
                    break
                if isinstance(command, Stop) or self.store.is_supervised(self.id):
                    time.sleep(POLL_SECONDS)
                elif posted.exists():
                    self._start_for(posted)
            with contextlib.suppress(OSError, ValueError):
                return Effect(effect_of(posted).read_text())
            return Effect.TAKEN
        finally:
            for file in (posted, refusal_of(posted), effect_of(posted)):
                file.unlink(missing_ok=True)

    def _start_for(self, posted: Path) -> None:
        try:
            start_supervisor(self.store, self.id, self._environment())
        except UndeliveredError as error:
            if not effect_of(posted).exists():
                raise
            failure = FailedAtOnceError(f"The {self.kind} took that, and then failed. {error}")
            failure.exit_code = error.exit_code
            raise failure from None
