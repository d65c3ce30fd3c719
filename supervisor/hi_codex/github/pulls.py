"""Finding, opening, updating and reading a pull request. Nothing here merges or closes one."""

import hashlib
import re
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from hi_codex.github.ci import CiJob, ci_state, jobs_on
from hi_codex.github.client import GitHub, GitHubAwayError, GitHubError
from hi_codex.records.pull_request import Destination, PullRequest
from hi_codex.text import cut_middle, one_line

_LONGEST_BODY = 65_000  # just under what GitHub takes
_MOST_FAILED = 10
# It ends each body that we write, and tells whether a person has edited that since.
_MARK = re.compile(r"\s*<!-- hi-codex (draft|ready) (\w+) -->")
_READY = """mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId }
}"""


class _Head(msgspec.Struct):
    sha: str


class _Pull(msgspec.Struct):
    number: int
    node_id: str
    html_url: str
    state: str
    head: _Head
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None


def find_pull_request(github: GitHub, destination: Destination, branch: str) -> PullRequest | None:
    """Return the branch's open pull request, or else its latest one."""
    found = github.all("pulls", _Pull, head=_head(destination, branch), state="all")
    found.sort(key=lambda pull: (pull.state == "open", pull.number))
    return _record(github, found[-1]) if found else None


def open_pull_request(
    github: GitHub, destination: Destination, branch: str, title: str, body: str, *, draft: bool
) -> PullRequest:
    fields = {"head": _head(destination, branch), "base": destination.base, "title": title}
    if destination.head_repository != destination.repository.name:
        fields["head_repo"] = destination.head_repository  # one owner may have both
    try:
        made = github.send("POST", "pulls", _Pull, body=_marked(body, draft), draft=draft, **fields)
    except GitHubError as error:
        if "already exists" in str(error):  # a request whose answer was lost has opened it
            raise GitHubAwayError(str(error)) from None
        raise
    return _record(github, made)


def update_pull_request(github: GitHub, number: int, body: str, *, draft: bool) -> PullRequest:
    """Renew the body unless a person has edited it, and end a draft that was our own choice."""
    pull = github.get(f"pulls/{number}", _Pull)
    present = (pull.body or "").replace("\r\n", "\n")
    if not (mark := _MARK.search(present)):
        return _record(github, pull)
    if pull.draft and mark[1] == "draft" and not draft:
        github.send("POST", "/graphql", msgspec.Raw, query=_READY, variables={"id": pull.node_id})
        pull = replace(pull, draft=False)
    is_ours = _digest(_MARK.sub("", present)) == mark[2]
    edited = _MARK.sub(f"\n\n<!-- hi-codex {'draft' if draft else 'ready'} {mark[2]} -->", present)
    if (renewed := _marked(body, draft) if is_ours else edited) != present:
        pull = github.send("PATCH", f"pulls/{number}", _Pull, body=renewed)
    return _record(github, pull)


def read_pull_request(
    github: GitHub, known: PullRequest, mask: Callable[[str], str]
) -> tuple[PullRequest, list[CiJob]]:
    """Return the pull request as it is now, and the jobs of CI on its latest commit."""
    pull = _record(github, github.get(f"pulls/{known.number}", _Pull))
    pull = replace(pull, pushed=known.pushed, ignored_comments=known.ignored_comments)
    jobs = jobs_on(github, pull.commit)
    failed = [one_line(mask(job.name)) for job in jobs if job.state in ("failed", "unfinished")]
    return replace(pull, ci=ci_state(jobs), failed=failed[:_MOST_FAILED]), jobs


def _head(destination: Destination, branch: str) -> str:
    return f"{destination.head_repository.partition('/')[0]}:{branch}"


def _marked(body: str, draft: bool) -> str:
    body = cut_middle(body, _LONGEST_BODY).strip()
    return f"{body}\n\n<!-- hi-codex {'draft' if draft else 'ready'} {_digest(body)} -->"


def _digest(body: str) -> str:
    return hashlib.sha256(body.strip().encode()).hexdigest()[:12]


def _record(github: GitHub, pull: _Pull) -> PullRequest:
    return PullRequest(
        repository=github.repository,
        number=pull.number,
        url=pull.html_url,
        state="open" if pull.state == "open" else "merged" if pull.merged_at else "closed",
        draft=pull.draft,
        commit=pull.head.sha,
    )
