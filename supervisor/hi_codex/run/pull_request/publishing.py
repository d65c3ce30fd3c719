"""Pushing a branch and opening its pull request, for `--pr` and for `land --pr`.

These functions block. Each can be repeated after a kill or an outage, because GitHub and not our
record says what has been pushed and opened.
"""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from hi_codex.channels import masker
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.github.body import Description, body_of, read_template
from hi_codex.github.client import GitHub, GitHubError
from hi_codex.github.destination import find_destination
from hi_codex.github.pulls import open_pull_request, update_pull_request
from hi_codex.records.pull_request import Destination, Publication, PullRequest
from hi_codex.run.changes.branches import Branch, run_pre_push_hook, without_secrets
from hi_codex.run.turns.committing import RefusedError
from hi_codex.run.turns.secrets import Leak, describe, find_leaks
from hi_codex.text import first_of, inert, one_line, plural
from hi_codex.workspace import pushing
from hi_codex.workspace.branch_diff import shared_commit
from hi_codex.workspace.pushing import Push
from hi_codex.workspace.rewriting import sign
from hi_codex.workspace.status import contains
from hi_codex.workspace.worktrees import Worktree

_MOST_COMMITS_LISTED = 40
_UNPUSHED = "Nothing was pushed."


class DivergedError(HiCodexError):
    """The remote's branch and ours each have commits that the other lacks."""


def locate(worktree: Worktree) -> tuple[GitHub, Destination]:
    """Find where the pull request would go, or raise why none could be opened."""
    if not (target := worktree.target):
        raise HiCodexError("A pull request needs a branch to go into, and HEAD was detached.")
    remotes, github = pushing.remotes_of(worktree), GitHub(Path(worktree.project))
    upstream = worktree.project_git().ask("config", f"branch.{target}.merge") or target
    bases = list(dict.fromkeys([target, upstream.removeprefix("refs/heads/")]))
    return github, find_destination(github, remotes, bases)


def plan_for(worktree: Worktree, destination: Destination, tip: str, name: str) -> Push:
    return pushing.plan_push(worktree, tip, destination.remote, name, destination.base_remotes)


def plan_agreed(worktree: Worktree, publication: Publication, tip: str, name: str) -> Push:
    """Plan a push that `--pr` has permitted, or refuse one with later commits of the user's."""
    job, destination = as_job(worktree, publication), publication.destination
    git, agreed = job.project_git(), publication.agreed or publication.start
    others = plan_for(job, destination, tip, name).others
    if later := [one for one in others if not contains(git, agreed, one.partition(" ")[0])]:
        raise RefusedError(
            f"The branch has {plural(len(later), 'commit')} of yours that {destination.remote} "
            "lacks. Push those first, or resume with --pr on a terminal to agree to their list."
        )
    return plan_for(worktree, destination, tip, name)


def as_job(worktree: Worktree, publication: Publication) -> Worktree:
    """Give a worktree the start and the target of its whole job, which may be a batch."""
    return replace(worktree, base=publication.start, target=publication.target)


def permit(worktree: Worktree, settings: Settings, agrees: Callable[[str], bool]) -> Publication:
    """Settle, while the user is still there, all that could keep a job's branch from GitHub."""
    _, destination = locate(worktree)
    assert worktree.target
    tip = worktree.tip() or worktree.base
    start = shared_commit(worktree, tip) or worktree.base
    push = plan_for(worktree, destination, tip, worktree.branch)
    listed = "".join(f"{line}\n" for line in list_others(push, settings))
    require_consent(worktree, push, settings, lambda question: agrees(listed + question))
    return Publication(destination=destination, start=start, agreed=tip, target=worktree.target)


def list_others(push: Push, settings: Settings) -> list[str]:
    if not push.others:
        return []
    mask, listed = masker(settings), first_of(push.others, _MOST_COMMITS_LISTED)
    count = plural(len(push.others), "commit")
    heading = f"The push would also publish {count} that hi-codex did not make:"
    return [heading, *(f"  {one_line(mask(inert(commit)), 100)}" for commit in listed)]


def require_consent(
    worktree: Worktree, push: Push, settings: Settings, agrees: Callable[[str], bool]
) -> None:
    """Return only if the push publishes none of the user's commits, or if they agree to that."""
    if not push.others:
        return
    if not agrees("Publish those other commits too?"):
        raise RefusedError(
            f"{_UNPUSHED} {push.remote} lacks {plural(len(push.others), 'commit')} of yours. Agree "
            "to their list on a terminal, or push them yourself first. If the remote has them "
            f"already, run `git fetch {push.remote}`."
        )
    start = shared_commit(worktree, push.tip) or worktree.base
    _require_none(find_leaks(worktree, settings, start, push.published))


def publish(
    branch: Branch,
    github: GitHub,
    destination: Destination,
    push: Push,
    pull: PullRequest | None,  # the open one, if there is one
    description: Description,
    settings: Settings,
    trusted_settings: Callable[[], Settings],
    is_called_off: Callable[[], bool] = lambda: False,  # a stop may come while a hook runs
) -> tuple[PullRequest, bool]:
    """Return the pull request, and whether a secret made it necessary to squash the branch."""
    worktree, git, was_squashed = branch.worktree, branch.worktree.project_git(), False
    theirs = pushing.fetch(worktree, push)
    if not (theirs and contains(git, theirs, push.tip)):
        if theirs and not contains(git, push.tip, theirs):
            raise DivergedError(f"Somebody else has pushed commits to {push.branch}. {_UNPUSHED}")
        tip, leaks = without_secrets(worktree, push.tip, settings, theirs)
        _require_none(leaks)
        was_squashed = tip != push.tip
        push = push._replace(tip=sign(worktree, tip), remote_tip=theirs)
        try:
            run_pre_push_hook(branch, push, trusted_settings)
        except RefusedError as error:
            raise RefusedError(
                f"{error}\n{_UNPUSHED}\nTo push it yourself: {push.command}"
            ) from None
        if is_called_off():
            raise RefusedError(f"The run was stopped. {_UNPUSHED}")
        pushing.push(worktree, push)
    body, draft = body_of(description, read_template(git, worktree.base)), description.is_draft
    try:
        if pull:
            pull = update_pull_request(github, pull.number, body, draft=draft)
        else:
            title = description.title
            pull = open_pull_request(github, destination, push.branch, title, body, draft=draft)
    except GitHubError as error:
        raise GitHubError(
            f"{push.branch} is pushed, but its pull request failed. {error}"
        ) from None
    # If it was merged meanwhile, it lacks what was just pushed.
    return replace(pull, pushed=push.tip if pull.is_open else pull.commit), was_squashed


def _require_none(leaks: list[Leak]) -> None:
    if leaks:
        problem = f"{_UNPUSHED} Take each secret out of the commits that would be published."
        raise RefusedError("\n".join([problem, *describe(leaks)]))
