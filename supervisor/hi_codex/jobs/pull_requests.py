"""A job's pull request once the job has ended: opening one, and asking GitHub what became of it."""

import time
from pathlib import Path

from hi_codex.channels import masker
from hi_codex.config.load import Settings
from hi_codex.github.client import GitHub
from hi_codex.github.pulls import find_pull_request, read_pull_request
from hi_codex.jobs.branch_owner import BranchOwner
from hi_codex.jobs.landing import SQUASHED, not_ready
from hi_codex.jobs.proposals import ActionResult, Hint, Proposal
from hi_codex.records.pull_request import PullRequest
from hi_codex.run.pull_request import publishing
from hi_codex.run.turns.committing import RefusedError
from hi_codex.workspace.landing import Verdict

_READER_SECONDS = 5  # how long somebody who only wants to read a record waits for GitHub
_BETWEEN_READINGS = 60  # seconds
_next_reading: dict[str, float] = {}


def propose_pull_request(job: BranchOwner) -> Proposal:
    def apply() -> ActionResult:
        try:
            publishing.require_consent(worktree, push, job.settings(), job.caller.agrees)
            known = find_pull_request(github, destination, name)
            pull, was_squashed = publishing.publish(
                branch,
                github,
                destination,
                push,
                known if known and known.is_open else None,
                job.description(),
                job.settings(),
                lambda: job.caller.vet(job.settings),
            )
        except RefusedError as error:
            return ActionResult(str(error).splitlines(), succeeded=False)
        except publishing.DivergedError as error:
            again = "batch --resume" if job.kind == "batch" else "--resume --run"
            hint = Hint("To have Codex merge them and push", f"hi-codex {again} {job.id} --pr")
            return ActionResult([str(error), hint], succeeded=False)
        job.note_pull_request(pull)
        return ActionResult([SQUASHED] if was_squashed else [], address=pull.url)

    branch = job.branch_to_land()
    worktree, name, plan = branch.worktree, branch.worktree.branch, branch.plan_landing()
    if plan.verdict in (Verdict.UNCOMMITTED, Verdict.NOTHING_TO_LAND):
        return not_ready(job, branch, plan)
    github, destination = publishing.locate(worktree)
    push = publishing.plan_for(worktree, destination, plan.tip, name)
    into = f"{destination.base} of {destination.repository.name}"
    return Proposal(
        question=f"Push {name} to {push.remote} and open a pull request into {into}?",
        explanation=f"This pushes `{name}`, and opens a pull request into {into}.",
        parts=publishing.list_others(push, job.settings()),
        cautions=job.status().cautions,
        apply=apply,
    )


def read_again(project: str, pull: PullRequest, settings: Settings) -> PullRequest | None:
    """Return the pull request if it has changed. A server's pages ask at most once a minute."""
    if time.monotonic() < _next_reading.get(pull.url, 0):
        return None
    _next_reading[pull.url] = time.monotonic() + _BETWEEN_READINGS
    github = GitHub(Path(project), pull.repository, seconds=_READER_SECONDS)
    present, _ = read_pull_request(github, pull, masker(settings))
    return None if present == pull else present
