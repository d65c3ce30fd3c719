"""The proposals about a job's branch: landing it, handing it back and discarding it."""

import shlex
import textwrap
from collections.abc import Callable, Sequence

from hi_codex.config.load import Settings
from hi_codex.jobs.branch_owner import BranchOwner, Caller
from hi_codex.jobs.proposals import ActionResult, Effect, Files, Hint, Part, Proposal
from hi_codex.run.changes import branches
from hi_codex.run.changes.branches import Branch, Landed
from hi_codex.run.turns.secrets import describe
from hi_codex.status.wording import failure_lines
from hi_codex.text import plural
from hi_codex.workspace.landing import Landing, Verdict
from hi_codex.workspace.subjects import RUN_TRAILER

_MESSAGE_WIDTH = 72
SQUASHED = "An earlier commit of the branch held a secret, so its commits were squashed into one."


def land_for(
    caller: Caller,
    branch: Branch,
    plan: Landing,
    load: Callable[[], Settings],
    squash_message: str | None,
) -> Landed:
    return branches.land(
        branch, plan, load, caller.vet, caller.on_check, caller.is_server, squash_message
    )


def propose_land(job: BranchOwner, *, squash: bool = False) -> Proposal:
    branch = job.branch_to_land()
    plan, name = branch.plan_landing(), branch.worktree.branch
    if plan.verdict is not Verdict.READY:
        return not_ready(job, branch, plan)
    parts: list[Part] = [Files(Effect.CHANGED, f"These files change in {plan.target}", plan.files)]
    if branch.runs_checks(plan):
        parts.append("The checks have not passed on exactly these files, so they run first.")
    elif plan.target_moved and not branch.checks:
        parts.append(f"{plan.target} has moved, and there is no check for the merged result.")
    message = _squash_message(job) if squash else None
    if message:
        parts.append(f"They land as one commit: {message.splitlines()[0]}")
    checkout = f" The files in `{plan.checkout}` change with it." if plan.checkout else ""
    return Proposal(
        question=f"Merge {name} into {plan.target}?",
        explanation=f"This merges `{name}` into `{plan.target}`. Nothing is pushed.{checkout}",
        parts=parts,
        cautions=job.status().cautions,
        apply=lambda: _result_of(job, branch, job.land(branch, plan, message)),
        details=plan,
        verdict=plan.verdict,
    )


def _squash_message(job: BranchOwner) -> str:
    described = job.description()
    bullet = "- " if len(described.change) > 1 else ""
    body = "\n".join(textwrap.fill(bullet + line, _MESSAGE_WIDTH) for line in described.change)
    closes = "\n".join(f"Closes #{number}" for number in described.closes)
    return "\n\n".join(filter(None, [described.title, body, closes, f"{RUN_TRAILER}: {job.id}"]))


def propose_hand_back(job: BranchOwner) -> Proposal:
    def apply() -> ActionResult:
        return ActionResult(
            [
                f"Codex is at work on merging {plan.target} into the branch.",
                Files(Effect.BLOCKING, "The agent is resolving", job.hand_back() or conflicts),
                Hint("Next", f"hi-codex wait {job.id} && hi-codex land {job.id}", "show"),
            ]
        )

    branch = job.branch_to_land()
    if (plan := branch.plan_landing()).verdict in (Verdict.UNCOMMITTED, Verdict.NOTHING_TO_LAND):
        return not_ready(job, branch, plan)
    conflicts = plan.files if plan.verdict is Verdict.CONFLICT else []
    parts: list[Part] = [
        Files(Effect.BLOCKING, f"These files conflict with {plan.target}", conflicts)
    ]
    if is_needless := not (plan.target_moved or branch.runs_checks(plan)):
        land = Hint("To land it", f"hi-codex land {job.id}", "land")
        parts = [f"The branch already has all of {plan.target}.", land]
    explanation = f"This merges `{plan.target}` into the worktree, for Codex to mend the result."
    if job.kind == "batch":
        explanation = (
            f"This adds a task in which Codex merges `{plan.target}` into the batch's branch, and "
            "resumes the batch. You can land it once that task is done."
        )
    return Proposal(
        question=f"Hand {job.kind} {job.id} back to Codex?",
        explanation=explanation,
        parts=parts,
        apply=apply,
        is_blocked=is_needless,
        details=plan,
    )


def propose_discard(job: BranchOwner, ended: Sequence[str] = ()) -> Proposal:
    """Plan a discard. `ended` tells of the unfinished tasks that a batch's discard ends."""

    def apply() -> ActionResult:
        last = job.discard()
        done: list[Part] = [f"The branch {tree.branch} is discarded, with {worktrees}."]
        if lost.files:
            folder = tree.kept_folder if job.kind == "run" else tree.kept_folder.parent
            done.append(f"The files that were in no commit are kept in {folder}.")
        if last and own:
            done.append(Hint("To get the commits back", f"git branch {tree.branch} {last[:12]}"))
        return ActionResult(done)

    branch, lost = job.branch(), job.unlanded()
    tree, own = branch.worktree, (lost if job.kind == "run" else branch.unlanded()).commits
    worktrees = "its worktree" if job.kind == "run" else "its tasks' worktrees and branches"
    parts: list[Part] = [*ended]
    if of_tasks := lost.commits - own:
        commits = plural(of_tasks, "commit")
        parts.append(f"The tasks' own branches have {commits}, which only their runs' diffs keep.")
    if own:
        pushed = " A remote has a copy." if lost.pushed else ""
        parts.append(f"{tree.branch} has {plural(own, 'commit')} that did not land.{pushed}")
    elif ended or of_tasks:
        parts.append(f"Whatever has landed stays in {tree.target or 'your branch'}.")
    elif not lost:
        parts.append(f"Nothing on {tree.branch} would be lost.")
    kept = Files(
        Effect.KEPT, "These files are in no commit, so they will be moved and kept", lost.files
    )
    return Proposal(
        question=f"Remove {tree.branch} and {worktrees}?",
        explanation=f"This removes `{tree.branch}` and {worktrees}. Records and checkpoints stay.",
        parts=[*parts, kept],
        apply=apply,
        details=lost,
    )


def not_ready(job: BranchOwner, branch: Branch, plan: Landing) -> Proposal:
    result = _result_of(job, branch, Landed(plan))
    return Proposal(
        question="",
        explanation=_nothing_to_land(branch, plan) if result.succeeded else "",
        parts=[] if result.succeeded else result.parts,
        apply=lambda: result,
        is_blocked=not result.succeeded,
        is_empty=result.succeeded,
        details=plan,
        verdict=plan.verdict,
    )


def _nothing_to_land(branch: Branch, plan: Landing) -> str:
    return f"{plan.target} already has all of {branch.worktree.branch}."


def _result_of(job: BranchOwner, branch: Branch, landed: Landed) -> ActionResult:
    plan = landed.landing
    tidy = Hint("To remove the branch and its worktree", f"hi-codex discard {job.id}", "discard")
    squashed = [SQUASHED] if landed.was_squashed else []
    if plan.commit:
        return ActionResult([*squashed, f"Landed in {plan.target} as {plan.commit[:12]}.", tidy])
    if plan.verdict is Verdict.NOTHING_TO_LAND:
        return ActionResult([_nothing_to_land(branch, plan), tidy])
    return ActionResult([*squashed, *_obstacle(job, branch, landed)], succeeded=False)


def _obstacle(job: BranchOwner, branch: Branch, landed: Landed) -> list[Part]:
    plan, target, unchanged = landed.landing, landed.landing.target, "Nothing was changed."
    remedy = Hint(
        "To hand it back to the agent", f"hi-codex land {job.id} --hand-back", "hand-back"
    )

    def files(heading: str) -> Files:
        return Files(Effect.BLOCKING, heading, plan.files)

    match plan.verdict:
        case Verdict.CONFLICT:
            problem = f"The work conflicts with what {target} has gained since. {unchanged}"
            return [problem, files(f"These files conflict with {target}"), remedy]
        case Verdict.CHECK_FAILED:
            assert landed.failure
            command, code = landed.failure.command, landed.failure.exit_code
            how = "ran out of time" if code is None else f"failed with exit code {code}"
            return [
                f"On the files that would land, `{command}` {how}. {unchanged}",
                *(f"  {line}" for line in failure_lines(landed.failure.output)),
                files("The branch changes these files"),
                remedy,
            ]
        case Verdict.HOLDS_SECRET:
            problem = (
                f"The work holds a secret. {unchanged} Have it taken out of the files on "
                f"{branch.worktree.branch}, and land again."
            )
            request = shlex.quote(" ".join(["Take this secret out.", *describe(landed.leaks)]))
            command = f"hi-codex --resume --run {job.id} --followup {request}"
            resume = Hint("To have the agent do it", command, "show")
            return [problem, *describe(landed.leaks), *([resume] if job.kind == "run" else [])]
        case Verdict.IN_THE_WAY:
            return [
                f"{unchanged} Commit, stash or move your uncommitted work, and land again.",
                files(f"This work in {plan.checkout} is in the way"),
            ]
        case Verdict.UNCOMMITTED:
            return [
                f"{unchanged} Resume the run, or commit or remove its worktree's changes.",
                files("The worktree has changes that its branch lacks"),
                Hint("To go there", f"cd {shlex.quote(branch.worktree.root)}"),
            ]
        case Verdict.TARGET_BUSY:
            return [f"A merge, rebase or bisection of {target} is under way. Finish it first."]
    return [f"{target} or the branch moved in the meantime. {unchanged} Land again."]
