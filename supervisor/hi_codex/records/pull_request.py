"""What is stored about a job's pull request."""

from typing import Literal

import msgspec

CiState = Literal["none", "pending", "passed", "failed"]


class Repository(msgspec.Struct, frozen=True):
    host: str
    name: str  # with its owner, as in `acme/shop`


class Destination(msgspec.Struct, rename="camel", frozen=True):
    """Where a branch is pushed to, and where its pull request is opened."""

    repository: Repository
    base: str  # the branch that the pull request goes into
    remote: str
    head_repository: str  # the one that `remote` leads to, which may be a fork
    base_remotes: list[str] = []  # those that lead to `repository`


class PullRequest(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    """A pull request as it was last seen. It is part of a job's public record."""

    repository: Repository
    number: int
    url: str
    state: Literal["open", "merged", "closed"] = "open"
    draft: bool = False
    commit: str = ""  # the one that `ci` is about
    pushed: str = ""  # the latest of the job's own commits that it has
    ci: CiState = "none"
    failed: list[str] = []  # the names of the first jobs that did not pass
    ignored_comments: int = 0  # by people outside the repository, so Codex did not get them

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    def has_merged(self, commit: str | None) -> bool:
        return self.state == "merged" and commit in (self.commit, self.pushed)


class Publication(msgspec.Struct, rename="camel", kw_only=True):
    """The permission that `--pr` gives, and how far the pull request has been followed."""

    destination: Destination
    start: str  # the commit at which the job began
    agreed: str = ""  # the user's own commits may be published up to this one
    target: str  # the local branch that the job lands in
    batch_branch: str | None = (
        None  # set for the run that publishes its whole batch under this name
    )
    handled: list[str] = []  # the comments and failed jobs that Codex has been given
    is_partial: bool = False  # only unfinished work has been pushed so far
    rounds: int = 0  # how often Codex has been given some, since the following last ended
