"""The proposals about a job's branch: landing it, handing it back, pushing it and discarding it."""

import shlex
from collections.abc import Callable

from hi_codex.channels import masker
from hi_codex.config.load import Settings
from hi_codex.jobs.branch_owner import BranchOwner, Caller
from hi_codex.jobs.commands import OverBudgetError, Send
from hi_codex.jobs.proposals import ActionResult, Effect, Files, Hint, Part, Proposal
from hi_codex.run.changes import branches
from hi_codex.run.changes.branches import Branch, Landed
from hi_codex.run.turns.committing import RefusedError
from hi_codex.run.turns.secrets import describe, find_leaks
from hi_codex.status.wording import failure_lines
from hi_codex.text import first_of, inert, one_line, plural
from hi_codex.workspace.landing import Landing, Verdict
from hi_codex.workspace.pull_requests import Push, open_pull_request, plan_push

_MOST_COMMITS_LISTED = 40
_SQUASHED = "An earlier commit of the branch held a secret, so its commits were squashed into one."


def land_for(caller: Caller, branch: Branch, plan: Landing, load: Callable[[], Settings]) -> Landed:
    return branches.land(branch, plan, load, caller.vet, caller.on_check, caller.is_server)


def propose_land(job: BranchOwner) -> Proposal:
    branch = job.branch()
    plan, name = branch.plan_landing(), branch.worktree.branch
    if plan.verdict is not Verdict.READY:
        return _not_ready(job, branch, plan)
    parts: list[Part] = [Files(Effect.CHANGED, f"These files change in {plan.target}", plan.files)]
    if branch.runs_checks(plan):
        parts.append("The checks have not passed on exactly these files, so they run first.")
    elif plan.target_moved and not branch.checks:
        parts.append(f"{plan.target} has moved, and there is no check for the merged result.")
    checkout = f" The files in `{plan.checkout}` change with it." if plan.checkout else ""
    return Proposal(
        question=f"Merge {name} into {plan.target}?",
        explanation=f"This merges `{name}` into `{plan.target}`. Nothing is pushed.{checkout}",
        parts=parts,
        cautions=job.status().cautions,
        apply=lambda: _result_of(job, branch, job.land(branch, plan)),
        details=plan,
        verdict=plan.verdict,
    )


def propose_pull_request(job: BranchOwner) -> Proposal:
    branch = job.branch()
    plan, name = branch.plan_landing(), branch.worktree.branch
    if plan.verdict in (Verdict.UNCOMMITTED, Verdict.NOTHING_TO_LAND):
        return _not_ready(job, branch, plan)
    push = plan_push(branch.worktree, plan.tip)
    parts: list[Part] = []
    if push.others:
        mask, count = masker(job.settings()), plural(len(push.others), "commit")
        listed = first_of(push.others, _MOST_COMMITS_LISTED)
        parts.append(f"The push would also publish {count} that the {job.kind} did not make:")
        parts += [f"  {one_line(mask(inert(commit)), 100)}" for commit in listed]
    return Proposal(
        question=f"Push {name} and open a pull request into {plan.target}?",
        explanation=f"This pushes `{name}`, and opens a pull request into `{plan.target}`.",
        parts=parts,
        cautions=job.status().cautions,
        apply=lambda: _open_pull_request(job, branch, plan, push),
    )


def _open_pull_request(job: BranchOwner, branch: Branch, plan: Landing, push: Push) -> ActionResult:
    worktree, settings, unpushed = branch.worktree, job.settings(), "Nothing was pushed."
    if push.others and not job.caller.agrees("Publish those other commits too?"):
        remedy = (
            f"{unpushed} To publish the other commits, agree to their list on a terminal, or push "
            f"them yourself first. If the remote has them already, run `git fetch {push.remote}`."
        )
        return ActionResult([remedy], succeeded=False)
    tip, leaks = branches.without_secrets(worktree, plan, settings)
    parts: list[Part] = [_SQUASHED] if tip != push.tip else []
    push = push._replace(tip=tip)
    if push.others and not leaks:
        leaks = find_leaks(worktree, settings, tip, push.published)
    if leaks:
        problem = f"{unpushed} Take each secret out of the commits that would be published."
        return ActionResult([*parts, problem, *describe(leaks)], succeeded=False)
    try:
        branches.run_pre_push_hook(branch, push, lambda: job.caller.vet(job.settings))
    except RefusedError as error:
        by_hand = Hint("To push it yourself", f"git push {push.remote} {worktree.branch}")
        return ActionResult([*parts, *str(error).splitlines(), unpushed, by_hand], succeeded=False)
    return ActionResult(parts, address=open_pull_request(worktree, push, *job.pull_request_text()))


def propose_hand_back(job: BranchOwner) -> Proposal:
    def apply() -> ActionResult:
        conflicts, message = branches.merge_for_agent(job.id)
        try:
            job.command(Send(message))
        except OverBudgetError:
            raise OverBudgetError(
                f"{plan.target} is merged into the worktree, but the run's budget is spent. Add a "
                f"larger one to this: hi-codex --resume --run {job.id} --followup "
                + shlex.quote(message)
            ) from None
        return ActionResult(
            [
                f"{plan.target} is merged into the worktree, and Codex is at work on it.",
                Files(Effect.BLOCKING, "The agent is resolving", conflicts),
                Hint("Next", f"hi-codex wait {job.id} && hi-codex land {job.id}"),
            ]
        )

    branch = job.branch()
    if (plan := branch.plan_landing()).verdict in (Verdict.UNCOMMITTED, Verdict.NOTHING_TO_LAND):
        return _not_ready(job, branch, plan)
    conflicts = plan.files if plan.verdict is Verdict.CONFLICT else []
    parts: list[Part] = [
        Files(Effect.BLOCKING, f"These files conflict with {plan.target}", conflicts)
    ]
    if is_needless := not (plan.target_moved or branch.runs_checks(plan)):
        land = Hint("To land it", f"hi-codex land {job.id}", "land")
        parts = [f"The branch already has all of {plan.target}.", land]
    return Proposal(
        question=f"Hand run {job.id} back to Codex?",
        explanation=f"This merges `{plan.target}` into the worktree, for Codex to mend the result.",
        parts=parts,
        apply=apply,
        is_blocked=is_needless,
        details=plan,
    )


def propose_discard(job: BranchOwner) -> Proposal:
    def apply() -> ActionResult:
        last = job.discard()
        done: list[Part] = [f"The branch {tree.branch} is discarded, with {worktrees}."]
        if lost.files:
            folder = tree.kept_folder if job.kind == "run" else tree.kept_folder.parent
            done.append(f"The files that were in no commit are kept in {folder}.")
        if last and lost.commits:
            done.append(Hint("To get the commits back", f"git branch {tree.branch} {last[:12]}"))
        return ActionResult(done)

    tree, lost = job.branch().worktree, job.unlanded()
    worktrees = "its worktree" if job.kind == "run" else "its tasks' worktrees and branches"
    parts: list[Part] = [] if lost else [f"{tree.branch} has no work that has yet to land."]
    if lost.commits:
        pushed = " A remote has a copy." if lost.pushed else ""
        parts = [f"{tree.branch} has {plural(lost.commits, 'commit')} that did not land.{pushed}"]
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


def _not_ready(job: BranchOwner, branch: Branch, plan: Landing) -> Proposal:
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
    squashed = [_SQUASHED] if landed.was_squashed else []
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
    if job.kind == "batch":  # it has no one session to hand the work to
        remedy = Hint("To mend it yourself", f"git merge {branch.worktree.branch}")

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
            resume = Hint(
                "To have the agent do it", f"hi-codex --resume --run {job.id} --followup {request}"
            )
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
