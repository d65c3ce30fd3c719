"""Choosing where a branch is pushed to, and where its pull request goes, before any push."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

import msgspec

from hi_codex.github.client import GitHub, GitHubError, NotFoundError
from hi_codex.records.pull_request import Destination

_ADDRESS = re.compile(r"(?!file:)(?:\w+://[^/]+/|[^/:]+:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?")


class _Named(msgspec.Struct):
    full_name: str


class _Repository(_Named):
    permissions: dict[str, bool] = {}
    source: _Named | None = None  # the root of a fork's network

    @property
    def network(self) -> str:
        return (self.source or self).full_name


def find_destination(
    github: GitHub, remotes: Mapping[str, Sequence[str]], bases: Sequence[str]
) -> Destination:
    """Take the first of the `remotes` that the user may push to, and the first base that exists."""
    name = github.repository.name
    network, related = github.get(f"/repos/{name}", _Repository).network, {}
    for remote, addresses in remotes.items():
        if found := next(filter(None, map(_ADDRESS.fullmatch, addresses)), None):
            with contextlib.suppress(NotFoundError):
                if (one := github.get(f"/repos/{found[1]}", _Repository)).network == network:
                    related[remote] = one
    if not related:
        raise GitHubError(f"No remote leads to {name} or a fork of it. Add one with `git remote`.")
    # An app's token may be able to push although GitHub lists no permission for it.
    writable = (remote for remote, one in related.items() if one.permissions.get("push"))
    remote = next(writable, next(iter(related)))
    own = [remote for remote, one in related.items() if one.full_name == name]
    for base in bases:
        with contextlib.suppress(NotFoundError):
            github.get(f"branches/{quote(base)}", msgspec.Raw)
            return Destination(github.repository, base, remote, related[remote].full_name, own)
    push = f"Push it first with `git push {remote} {bases[0]}`"
    other = "Start from a branch that it has"
    raise GitHubError(
        f"{name} has no branch {bases[0]} for a pull request to go into, so nothing was pushed. "
        f"{push if remote in own else other}."
    )
