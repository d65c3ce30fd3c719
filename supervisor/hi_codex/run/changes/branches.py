"""Landing and discarding a worktree's branch, whether it is a run's or a batch's."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import anyio
import msgspec

from hi_codex.channels import masker
from hi_codex.codex.program import child_environment
from hi_codex.config.load import Settings
from hi_codex.paths import state_dir
from hi_codex.records.checkpoints import RunCheckpoints, not_work
from hi_codex.records.run_record import FailedCheck, State
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import SavedRun, with_kept
from hi_codex.run import events
from hi_codex.run.changes.undoing import authorship
from hi_codex.run.checks.clean_checkout import CleanCheckout
from hi_codex.run.checks.confinement import confinement_of
from hi_codex.run.launch.ended import open_ended
from hi_codex.run.launch.opening import require_trust
from hi_codex.run.recorder import Recorder
from hi_codex.run.turns.committing import adopt_filters, hook_runner, require_pass
from hi_codex.run.turns.messages import merged_for_agent
from hi_codex.run.turns.secrets import Leak, find_leaks
from hi_codex.text import inert, printable
from hi_codex.workspace import landing, worktrees
from hi_codex.workspace.branch_diff import shared_commit
from hi_codex.workspace.commits import Unlanded, accepted_commits, merge_target, unlanded_work
from hi_codex.workspace.extras import is_noted, keep
from hi_codex.workspace.history import squash
from hi_codex.workspace.hooks import find_hook, run_hook
from hi_codex.workspace.landing import Landing
from hi_codex.workspace.pushing import Push
from hi_codex.workspace.rewriting import sign
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.worktrees import Worktree

Vet = Callable[[Callable[[], Settings]], Settings]


@dataclass(frozen=True)
class Branch:
    worktree: Worktree
    checks: Sequence[str] = ()
    exclude: Sequence[Path] = ()  # uncommitted, but not work, such as our records
    environment: Mapping[str, str] = field(default_factory=dict)  # its `kept_variables`
    passed_trees: Collection[str] = ()  # those on which `checks` have passed
    must_pass: bool = True  # false where the user knows that the work is unfinished or fails
    batch: str | None = None
    owner: SavedRun | SavedBatch = field(kw_only=True)  # whose sandbox confines its commands

    def plan_landing(self) -> Landing:
        """Plan a landing. This changes no file or ref, and runs none of the user's commands."""
        return landing.plan_landing(self.worktree, exclude=self.exclude)

    def runs_checks(self, plan: Landing) -> bool:
        """Return whether a landing would first run the checks."""
        unchecked = bool(self.checks) and plan.tree not in self.passed_trees
        is_ready = plan.verdict is landing.Verdict.READY
        return is_ready and unchecked and (plan.target_moved or self.must_pass)

    def unlanded(self) -> Unlanded:
        return unlanded_work(self.worktree, exclude=self.exclude)


@dataclass(frozen=True)
class Landed:
    landing: Landing  # nothing has changed unless its verdict is `LANDED`
    failure: FailedCheck | None = None  # of a check or of `worktree.setup`; it is masked
    passed_tree: str | None = None  # the tree that landed, if the checks ran on it for that
    leaks: Sequence[Leak] = ()  # the secrets that kept it from landing
    was_squashed: bool = False  # because only its earlier commits held a secret

    @property
    def span(self) -> worktrees.Span | None:
        """Return the commits that bound the work in the target, if it landed as one commit."""
        plan = self.landing
        return (
            worktrees.Span(plan.target_commit, plan.commit)
            if plan.is_squashed and plan.commit
            else None
        )


def land(
    branch: Branch,
    plan: Landing,
    load_settings: Callable[[], Settings],
    vet: Vet = require_trust,  # may ask the user
    on_command: Callable[[str], None] = lambda _: None,
    own_environment: bool = False,  # the branch's PATH and the like, in place of the caller's
    squash_message: str | None = None,  # land the work as one commit, with this message
) -> Landed:
    """Land the branch. If the checks have not passed on what would land, run them on it first.

    Call this outside any event loop.
    """
    if plan.verdict is not landing.Verdict.READY:
        return Landed(plan)
    worktree, runs_checks, failures = branch.worktree, branch.runs_checks(plan), list[FailedCheck]()
    runs_commands = runs_checks or bool(worktree.filters())
    settings = vet(load_settings) if runs_commands else load_settings()
    tip, leaks = without_secrets(worktree, plan.tip, settings)
    if leaks:
        return Landed(
            msgspec.structs.replace(plan, verdict=landing.Verdict.HOLDS_SECRET), leaks=leaks
        )
    was_squashed = tip != plan.tip and not squash_message
    must_sign = not (branch.batch and plan.target.startswith(worktrees.BRANCH_PREFIXES))
    tip = sign(worktree, tip) if must_sign and not squash_message else tip
    plan = msgspec.structs.replace(plan, tip=tip)
    move = partial(landing.land, worktree, plan, squash_message=squash_message, must_sign=must_sign)
    if runs_commands:
        settings.require_trust()
        confinement = confinement_of(branch.owner, settings.config)
        confinement.require_sandbox(Path(worktree.project))
        adopt_filters(worktree, branch.owner, settings.config)
    if not runs_checks:
        return Landed(move(None), was_squashed=was_squashed)
    mask = masker(settings)

    def passes(commit: str) -> bool:
        environment = with_kept(child_environment(), branch.environment if own_environment else {})
        with hold_slot(state_dir() / "slots") as slot:
            clean = CleanCheckout(
                branch.worktree,
                branch.checks,
                settings.config,
                environment | {"HI_CODEX_SLOT": str(slot)},
                branch.batch,
                lambda command: on_command(mask(inert(command))),
                confinement=confinement,
            )
            if failure := anyio.run(clean.first_failure, commit):
                shown, output = mask(inert(failure.command)), mask(inert(failure.output))
                failures.append(FailedCheck(shown, failure.exit_code, output))
        return failure is None

    result = move(passes)
    failure, passed_tree = (failures[0], None) if failures else (None, plan.tree)
    return Landed(result, failure, passed_tree, was_squashed=was_squashed)


def without_secrets(
    worktree: Worktree, tip: str, settings: Settings, pushed: str | None = None
) -> tuple[str, list[Leak]]:
    """Return the branch's commit, and the secrets in its files.

    If only its earlier commits hold any, the branch is first squashed into one commit, apart from
    what has been `pushed`.
    """
    accepted = [*accepted_commits(worktree), *filter(None, [pushed])]
    if not find_leaks(worktree, settings, tip, accepted):
        return tip, []
    if leaks := find_leaks(worktree, settings, worktree.tree_of(tip), accepted):
        return tip, leaks
    return squash(worktree, tip, pushed or shared_commit(worktree, tip) or worktree.base), []


def run_pre_push_hook(branch: Branch, push: Push, load_settings: Callable[[], Settings]) -> None:
    """Run the user's hook, confined, and raise an error if it refuses the push."""
    worktree = branch.worktree
    if not (hook := find_hook(worktree, "pre-push")):
        return
    settings, inherited = load_settings(), child_environment()
    confinement = confinement_of(branch.owner, settings.config)
    confinement.require_sandbox(Path(worktree.project))
    local, remote = f"refs/heads/{worktree.branch}", f"refs/heads/{push.branch}"
    update = f"{local} {push.tip} {remote} {push.remote_tip or '0' * len(push.tip)}\n"
    with contextlib.ExitStack() as stack:
        if not (worktree.git_dir and worktree.exists):  # the hook may need the dependencies
            worktree = stack.enter_context(worktrees.scratch_checkout(worktree, push.tip))
            worktree.environment.prepare(inherited, (), prefix=worktree.prefix)
        run, arguments = hook_runner(worktree, confinement, inherited), (push.remote, push.url)
        result = run_hook(worktree, hook, push.tip, run, arguments=arguments, stdin=update)
    require_pass(hook, result, settings)


def branch_in(saved: SavedRun) -> Branch:
    record, tree = saved.record, saved.worktree
    assert tree
    # A whole undo must be able to land, although the checks may have failed before the work.
    is_taken_back = record.undone and record.tree == tree.tree_of(tree.base)
    return Branch(
        tree,
        saved.checks,
        [*not_work(saved), *(() if is_noted(tree) else _left_by_checks(saved))],
        saved.environment,
        record.passed_trees,
        must_pass=record.state is State.COMPLETE and not is_taken_back,
        owner=saved,
    )


def merge_for_agent(run_id: str) -> tuple[list[str], str]:
    """Merge the target into the worktree. Return the conflicts, and what to tell the agent."""
    with open_ended(run_id) as (state, _):
        worktree = state.saved.worktree
        assert worktree
        conflicts = [printable(path) for path in merge_target(worktree)]
    return conflicts, merged_for_agent(worktree.target, conflicts)


def remove_worktree(
    worktree: Worktree, only_copies: list[str], recorder: Recorder, pool: str | None = None
) -> str | None:
    """Move the agent's uncommitted files to safety, and then remove the worktree and branch."""
    if only_copies:
        named = [printable(path) for path in only_copies]
        recorder.record(events.FilesKept(named, printable(str(worktree.kept_folder))))
        keep(worktree, only_copies)
    return worktrees.discard(worktree, pool)


def _left_by_checks(saved: SavedRun) -> list[Path]:
    """Find the checks' by-products in a worktree that was stored without a note of them."""
    checkpoints = RunCheckpoints(saved)
    marks, last_turn = checkpoints.marks(), ("after", saved.record.turns)
    ends = [index for index, mark in enumerate(marks) if (mark.moment, mark.turn) == last_turn]
    if not (ends and Path(saved.workspace).is_dir()):
        return []
    own, edited = authorship(checkpoints, marks[ends[-1] :], checkpoints.look())
    return [Path(path) for path in sorted(own - edited)]
