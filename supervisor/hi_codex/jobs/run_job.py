"""A run, as a job."""

import contextlib
import os
import shlex
import shutil
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError, Hint, JobName
from hi_codex.jobs.branch_owner import ANYBODY, Caller
from hi_codex.jobs.commands import (
    Answer,
    Command,
    Decide,
    OverBudgetError,
    Retry,
    Send,
    Stop,
    UnfitCommandError,
    Work,
    message_for,
    require_budget,
    require_room,
    why_not,
)
from hi_codex.jobs.job import POLL_SECONDS, Job
from hi_codex.jobs.proposals import Hold, Proposal
from hi_codex.jobs.starting import start_supervisor
from hi_codex.locks import BusyError
from hi_codex.records.approvals import Approval
from hi_codex.records.folder import RunFolder
from hi_codex.records.run_record import Doubt, RunRecord, State
from hi_codex.records.saved_run import SavedRun, check_message
from hi_codex.records.store import batch_store, run_store
from hi_codex.run.launch.opening import settings_of
from hi_codex.run.turns.effects import REFUSALS, WORDS, Effect
from hi_codex.status.approvals import decisions_for, spelled_out
from hi_codex.status.tasks import is_merged_task
from hi_codex.text import some_paths

if TYPE_CHECKING:
    from hi_codex.config.load import Settings
    from hi_codex.github.body import Description
    from hi_codex.records.pull_request import PullRequest
    from hi_codex.run.changes.branches import Branch, Landed
    from hi_codex.run.changes.diffs import Changes
    from hi_codex.workspace.commits import Unlanded
    from hi_codex.workspace.landing import Landing

_KEPT = (Effect.CHOICE_KEPT, Effect.QUEUED_BEHIND_QUESTION)  # so the run has not gone on


class BranchGoneError(HiCodexError):
    """The run had a worktree and a branch, and both have been removed."""


class RunJob(Job[RunRecord]):
    store = run_store

    def __init__(
        self,
        id: str,
        caller: Caller = ANYBODY,
        *,
        copy: RunFolder | None = None,
        hold: Hold | None = None,
    ) -> None:
        """Make the handle for a run.

        `copy` is the run's folder in this `miruns/`, which may be its only record. The run's own
        supervisor passes `hold`, to lend its state to an undo or a redo.
        """
        super().__init__(id, caller)
        self._copy, self._hold = copy, hold

    def saved(self) -> SavedRun:
        return run_store.load(self.id)

    def settings(self) -> "Settings":
        return settings_of(self.saved())

    def folder(self) -> RunFolder:
        return self._copy or RunFolder.of(self.saved())

    def record(self) -> RunRecord:
        if self._copy and not self.exists():
            return self._copy.read_record()
        record = run_store.record(self.id)
        has_branch = record.ended and record.worktree and record.worktree.status != "discarded"
        if not (record.orphaned or (has_branch and self.saved().branch_has_moved())):
            return record
        from hi_codex.run.launch.ended import settle

        self._distrust_folders()
        settle(self.id)
        return run_store.record(self.id)

    def command(self, command: Command) -> Effect:
        saved, record = self.saved(), run_store.record(self.id)
        refusal = why_not(command, record)
        # A run that is being resumed still reads as ended, and must get its stop all the same.
        if refusal and not (isinstance(command, Stop) and self._is_attended()):
            raise UnfitCommandError(refusal)
        has_worktree = saved.worktree and Path(saved.worktree.root).is_dir()
        if isinstance(command, Work) and is_merged_task(record) and not has_worktree:
            raise UnfitCommandError(
                "The task's work is in its batch, so it takes no more messages."
            )
        if isinstance(command, Send | Answer):
            check_message(command.text)
        if isinstance(command, Retry) and command.hint:
            check_message(command.hint)
        # The terminal may try a failed or stopped run again, as its settings may allow more by now.
        is_retried = isinstance(command, Retry) or record.state is State.ERROR
        if isinstance(command, Work) and (self.caller.is_server or not is_retried):
            require_room(command, record, has_turn=bool(saved.turn))
        effect = self._deliver(command)
        if refusal and run_store.record(self.id).ended and self.saved().endings == saved.endings:
            raise UnfitCommandError(refusal)
        if effect in REFUSALS:
            is_bad_input = effect is Effect.NO_SUCH_OPTION
            raise (HiCodexError if is_bad_input else UnfitCommandError)(WORDS[effect])
        if isinstance(command, Work) and effect not in _KEPT:
            self.wake_batch()
        return effect

    def open_approval(self) -> Approval:
        """Return the open request with nothing masked or cut, as only its owner may see it."""
        saved = self.saved()
        if not ((shown := saved.record.open_approval) and saved.request):
            raise UnfitCommandError(f"Run {self.id} asks for no approval. Nothing was done.")
        command, folder = map(spelled_out, (saved.request.command, saved.request.folder))
        return replace(shown, command=command, folder=folder, is_exact=True)

    def decide(self, decision: Decide) -> None:
        """Deliver a decision on the open request, and resume the run."""
        stale = UnfitCommandError("That request is no longer open. Nothing was done.")
        if (asked := self.open_approval()).id != decision.id:
            raise stale
        if decision.decision not in decisions_for(asked):
            raise UnfitCommandError("Codex named no command. Allow the network, or answer it.")
        require_budget(run_store.record(self.id))
        if self._deliver(decision) in REFUSALS:
            raise stale
        self.wake_batch()

    def wake_batch(self) -> None:
        """Let the run's batch go on, if the run is a task that the batch was waiting for."""
        if (batch_id := self.saved().record.batch) and batch_store.exists(batch_id):
            start_supervisor(batch_store, batch_id, self._environment(), wait=False)

    def missing_keys(self) -> list[str]:
        """List the variables that held a key when the run began, and that this process lacks."""
        return self.saved().missing_keys(os.environ)

    def wait(self) -> RunRecord:
        while not run_store.record(self.id).settled:
            time.sleep(4 * POLL_SECONDS)
        return self.record()

    def changes(self, turn: int | None = None) -> "Changes":
        from hi_codex.run.changes.diffs import changes_of

        return changes_of(self._for_review(), turn)

    def doubts(self) -> list[Doubt]:
        return self.record().doubts

    def plan_undo(self, turn: int | None = None, paths: tuple[str, ...] = ()) -> "Proposal":
        from hi_codex.jobs.undoing import propose_undo

        return propose_undo(self._for_review().record, turn, paths, self._hold)

    def plan_redo(self) -> "Proposal":
        from hi_codex.jobs.undoing import propose_redo

        return propose_redo(self._for_review().record, self._hold)

    def plan_accept(self) -> "Proposal":
        from hi_codex.jobs.tasks import propose_accept

        return propose_accept(self, self.record())

    def plan_restart(self) -> "Proposal":
        from hi_codex.jobs.tasks import propose_restart

        return propose_restart(self, self.record(), self.wake_batch)

    def why_kept(self) -> str | None:
        if not (self.exists() and (tree := self.saved().worktree)):
            return None
        if any(not path.is_dir() for path in tree.kept_folder.rglob("*")):
            return f"{tree.kept_folder} has the only copy of its files. Move or delete them."
        unlanded = "its work has not landed. Use `hi-codex land` or `discard` on it."
        if Path(tree.root).is_dir() and not tree.exists:
            return unlanded  # git cannot say, and the files may be all there is
        if not Path(tree.project).is_dir():
            return None
        with contextlib.suppress(BranchGoneError):
            if (work := self.unlanded()).commits:
                return unlanded
            if work.files:
                files = some_paths(work.files)
                return f"{tree.root} has the only copy of {files}. Move or delete those files."
        return None

    def prune(self) -> None:
        """Remove the run. Its checkpoints stay, since freeing many at once is much faster."""
        from hi_codex.workspace.worktrees import discard

        with run_store.claim(self.id, seconds=0.1):
            saved, folder = self.saved() if self.exists() else None, self.folder()
            if folder.path.exists():
                folder.file(".")  # refuses a link out of the workspace
                shutil.rmtree(folder.path)
            if saved and not Path(saved.folder).exists():  # or else only a copy was removed
                if saved.worktree and Path(saved.worktree.project).is_dir():
                    discard(saved.worktree)
                run_store.remove(saved)
            run_store.discard_if_unused(self.id)

    def branch(self) -> "Branch":
        from hi_codex.run.changes.branches import branch_in

        saved, id = self._for_review(), self.id
        if not (tree := saved.worktree):
            raise HiCodexError(
                f"Run {id} has no branch: it worked in {saved.workspace} itself. Commit its "
                "changes there. Only a run that starts in a worktree has a branch.",
                Hint("To take them back", f"hi-codex undo {id}", "undo"),
            )
        if not saved.record.ended and run_store.is_supervised(id):
            raise BusyError(
                f"Run {id} is still at work. Wait for it to end, or stop it.",
                Hint("To watch it", f"hi-codex attach {id}", "show", JobName("run", id)),
            )
        if not (Path(tree.root).exists() or tree.tip()):
            raise BranchGoneError(
                f"The worktree and the branch of run {id} are gone.",
                Hint("To see its changes", f"hi-codex diff {id}", "diff"),
            )
        return branch_in(saved)

    def land(self, branch: "Branch", plan: "Landing", squash_message: str | None) -> "Landed":
        from hi_codex.jobs.landing import land_for
        from hi_codex.run.changes.events import BranchClosed
        from hi_codex.run.launch.ended import open_ended

        with open_ended(self.id) as (state, recorder):
            landed = land_for(
                self.caller, branch, plan, partial(settings_of, state.saved), squash_message
            )
            if landed.landing.commit:
                recorder.record(BranchClosed("landed", landed.passed_tree, landed.span))
        self.wake_batch()
        return landed

    def unlanded(self) -> "Unlanded":
        return self.branch().unlanded()

    def discard(self) -> str | None:
        from hi_codex.run.changes.branches import remove_worktree
        from hi_codex.run.changes.events import BranchClosed
        from hi_codex.run.launch.ended import open_ended

        branch = self.branch()
        with open_ended(self.id) as (state, recorder):
            assert state.record.worktree
            unlanded = branch.unlanded()
            last = remove_worktree(branch.worktree, unlanded.files, recorder)
            if unlanded.commits or state.record.worktree.status != "landed":
                recorder.record(BranchClosed("discarded"))
        return last

    def hand_back(self) -> list[str]:
        from hi_codex.run.changes.branches import merge_for_agent

        conflicts, message = merge_for_agent(self.id)
        try:
            self.command(message_for(message, run_store.record(self.id)))
        except OverBudgetError:
            command = f"hi-codex --resume --run {self.id} --followup {shlex.quote(message)}"
            raise OverBudgetError(
                "The target is merged into the worktree, but the run's budget is spent. Give it "
                "a larger one, and tell Codex to finish the merge.",
                Hint("To do that, add a budget", command, "show"),
            ) from None
        return conflicts

    def description(self) -> "Description":
        from hi_codex.run.pull_request.description import describe_run

        record, worktree = self.record(), self.saved().worktree
        assert worktree
        is_finished = record.state is State.COMPLETE or not self.saved().has_work
        return describe_run(record, worktree, is_finished=is_finished)

    def note_pull_request(self, pull: "PullRequest") -> None:
        from hi_codex.run.changes.counting import read_branch
        from hi_codex.run.launch.ended import open_ended
        from hi_codex.run.pull_request.events import PullRequestSeen

        with open_ended(self.id) as (state, recorder):
            recorder.record(PullRequestSeen(pull))
            if branch := read_branch(state.saved):
                recorder.record(branch)

    def _for_review(self) -> SavedRun:
        self._distrust_folders()
        self.record()
        return self.saved()

    def _distrust_folders(self) -> None:
        """Take no program from the run's folders, which may be far from the current one."""
        saved = self.saved()
        distrust_workspace(Path(saved.project_root))
        if saved.worktree:
            distrust_workspace(Path(saved.worktree.root))
