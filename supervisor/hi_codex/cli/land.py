"""`land` and `discard`: keeping a worktree's work, or throwing it away."""

import shlex
from typing import Annotated

import typer

from hi_codex.batch import branches as batch_branches
from hi_codex.batch.client import wake_for
from hi_codex.cli.batch_records import batch_meant
from hi_codex.cli.file_lists import listed, visible
from hi_codex.cli.options import ConfigFile, Directory, RunOrBatch, Yes, find_run, with_trust
from hi_codex.cli.output import require_consent, say, tell
from hi_codex.errors import HiCodexError
from hi_codex.records.run_record import RunRecord, State
from hi_codex.run.changes import branches, run_branches
from hi_codex.run.changes.branches import Branch, Landed, LandProposal
from hi_codex.status import batch_account
from hi_codex.status.account import left_out_lines
from hi_codex.status.wording import doubt_lines, telling_lines
from hi_codex.text import one_line, plural
from hi_codex.workspace.commits import Unlanded
from hi_codex.workspace.landing import Landing, Verdict


def land(
    run: RunOrBatch = None,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push the branch and open a pull request instead.")
    ] = False,
    hand_back: Annotated[
        bool,
        typer.Option(
            "--hand-back", help="Have Codex merge the target into its branch and resolve conflicts."
        ),
    ] = False,
    yes: Yes = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Merge the work of a worktree run or a batch into the branch that it came from."""
    if pr and hand_back:
        raise HiCodexError("--pr pushes the branch and --hand-back resumes the run. Give one.")
    if batch_id := batch_meant(run, directory, config):
        return _land_batch(batch_id, pr=pr, hand_back=hand_back, yes=yes)
    run_id = find_run(run, directory, config)
    proposal = run_branches.plan_land(run_id)
    branch, landed = proposal.branch, Landed(proposal.landing)
    if landed.landing.verdict not in (Verdict.UNCOMMITTED, Verdict.NOTHING_TO_LAND):
        if hand_back:
            return _hand_back(proposal)
        if pr:
            _agree_to_push(branch, proposal.landing, _cautions(proposal.record), yes=yes)
            return say(run_branches.pull_request(proposal))
    if landed.landing.verdict is Verdict.READY:
        _agree_to_land(branch, proposal.landing, _cautions(proposal.record), yes=yes)
        landed = run_branches.land(proposal, vet=with_trust, on_command=_announce_check)
        wake_for(run_id)
    remedy = ["To hand it back to the agent, run:", f"hi-codex land {run_id} --hand-back"]
    return _report_landing(branch, landed, run_id, *remedy)


def discard(
    run: RunOrBatch = None, yes: Yes = False, directory: Directory = None, config: ConfigFile = None
) -> None:
    """Remove the worktrees and branches of a run or a batch. Its records and checkpoints stay."""
    if batch_id := batch_meant(run, directory, config):
        tree, lost = (
            batch_branches.branch_of(batch_id).worktree,
            batch_branches.plan_discard(batch_id),
        )
        _agree_to_discard(tree.branch, "its tasks' worktrees and branches", lost, yes=yes)
        last = batch_branches.discard(batch_id)
        tell(f"Removed the worktrees and the branches of batch {batch_id}.")
    else:
        branch = run_branches.branch_of(run_id := find_run(run, directory, config))
        tree, lost = branch.worktree, branches.plan_discard(branch)
        _agree_to_discard(tree.branch, tree.root, lost, yes=yes)
        last = run_branches.discard(run_id)
        tell(f"Removed the worktree and the branch of run {run_id}.")
    if lost.files:
        folder = tree.kept_folder.parent if batch_id else tree.kept_folder
        tell(f"The files that were in no commit are kept in {folder}.")
    if last and lost.commits:
        tell(f"To get the commits back: git branch {tree.branch} {last[:12]}")


def _land_batch(batch_id: str, *, pr: bool, hand_back: bool, yes: bool) -> None:
    proposal = batch_branches.plan_land(batch_id)
    branch, landed = proposal.branch, Landed(proposal.landing)
    name, cautions = branch.worktree.branch, batch_account.cautions(proposal.record)
    if hand_back:
        raise HiCodexError(f"A batch has no one session to hand it to. Run `git merge {name}`.")
    if pr and landed.landing.verdict is not Verdict.NOTHING_TO_LAND:
        _agree_to_push(branch, proposal.landing, cautions, yes=yes)
        return say(batch_branches.pull_request(proposal))
    if landed.landing.verdict is Verdict.READY:
        _agree_to_land(branch, proposal.landing, cautions, yes=yes)
        landed = batch_branches.land(proposal, vet=with_trust, on_command=_announce_check)
    return _report_landing(
        branch, landed, batch_id, "To mend it yourself, run:", f"git merge {name}"
    )


def _agree_to_land(branch: Branch, plan: Landing, cautions: list[str], *, yes: bool) -> None:
    lines = [*listed(f"These files change in {plan.target}", plan.files), *cautions]
    if branches.runs_commands(branch, plan):
        lines.append("The checks have not passed on exactly these files, so they run first.")
    elif plan.target_moved and not branch.checks:
        lines.append(f"{plan.target} has moved, and there is no check for the merged result.")
    say("\n".join(lines))
    require_consent(f"Merge {branch.worktree.branch} into {plan.target}?", yes=yes)


def _agree_to_discard(name: str, worktrees: str, lost: Unlanded, *, yes: bool) -> None:
    if lost.commits:
        pushed = " A remote has a copy." if lost.pushed else ""
        say(f"{name} has {plural(lost.commits, 'commit')} that did not land.{pushed}")
    for line in listed("These files are in no commit, so they will be moved and kept", lost.files):
        say(line)
    if not lost:
        say(f"{name} has no work that has yet to land.")
    require_consent(f"Remove {name} and {worktrees}?", yes=yes)


def _announce_check(command: str) -> None:
    tell(f"? checking: {one_line(command, 200)}")


def _report_landing(branch: Branch, landed: Landed, name: str, advice: str, command: str) -> None:
    """Exit with 1 unless the work is in the target. `name` is the id that `land` was given.

    `advice` and `command` say what to do about a conflict or a failed check.
    """
    plan, tidy = landed.landing, f"To remove the branch and its worktree: hi-codex discard {name}"
    if plan.verdict is Verdict.LANDED:
        assert plan.commit
        return tell(f"Landed in {plan.target} as {plan.commit[:12]}.\n{tidy}")
    if plan.verdict is Verdict.NOTHING_TO_LAND:
        return tell(f"{plan.target} already has all of {branch.worktree.branch}.\n{tidy}")
    tell("\n".join(_refusal(branch, landed, [f"Nothing was changed. {advice}", f"  {command}"])))
    raise typer.Exit(1)


def _refusal(branch: Branch, landed: Landed, remedy: list[str]) -> list[str]:
    plan, target = landed.landing, landed.landing.target
    match plan.verdict:
        case Verdict.CONFLICT:
            return [*listed(f"These files conflict with {target}", plan.files), *remedy]
        case Verdict.CHECK_FAILED:
            assert landed.failure
            command, code = landed.failure.command, landed.failure.exit_code
            how = "ran out of time" if code is None else f"failed with exit code {code}"
            return [
                f"On the files that would land, `{command}` {how}:",
                *(f"  {line}" for line in telling_lines(landed.failure.output)),
                *listed("The branch changes these files", plan.files),
                *remedy,
            ]
        case Verdict.IN_THE_WAY:
            return [
                *listed(f"Your uncommitted work in {plan.checkout} is in the way", plan.files),
                "Nothing was changed. Commit, stash or move those files, and land again.",
            ]
        case Verdict.UNCOMMITTED:
            root = visible(shlex.quote(branch.worktree.root))
            return [
                *listed("The worktree has changes that its branch lacks", plan.files),
                "Nothing was changed. Resume the run, or commit or remove them in this folder:",
                f"  {root}",
            ]
        case Verdict.TARGET_BUSY:
            return [f"A merge, rebase or bisection of {target} is under way. Finish it first."]
    return [f"{target} or the branch moved in the meantime, so nothing was changed. Land again."]


def _cautions(record: RunRecord) -> list[str]:
    lines = [*doubt_lines(record), *left_out_lines(record)]
    if record.state is not State.COMPLETE:
        lines.append(f"The run did not finish its work ({record.outcome}).")
    elif not record.verified:
        lines.append("No check has verified the work.")
    return lines


def _hand_back(proposal: LandProposal[RunRecord]) -> None:
    run_id, target = proposal.record.id, proposal.landing.target
    if not (
        proposal.landing.target_moved or branches.runs_commands(proposal.branch, proposal.landing)
    ):
        raise HiCodexError(f"The branch already has all of {target}. Run `hi-codex land {run_id}`.")
    conflicts = run_branches.hand_back(proposal)
    wake_for(run_id)
    lines = [
        f"{target} is merged into the worktree, and run {run_id} has resumed.",
        *listed("The agent is resolving", conflicts),
        f"Next: hi-codex wait {run_id} && hi-codex land {run_id}",
    ]
    tell("\n".join(lines))


def _agree_to_push(branch: Branch, plan: Landing, cautions: list[str], *, yes: bool) -> None:
    for line in cautions:
        tell(line)
    name = branch.worktree.branch
    require_consent(f"Push {name} and open a pull request into {plan.target}?", yes=yes)
