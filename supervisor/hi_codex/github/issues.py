"""Issues as goals. Their text is only ever a task, and never a setting or a check."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hi_codex.github.client import GitHub, GitHubError, NotFoundError
from hi_codex.github.comments import Authored, Comment, conversation
from hi_codex.text import one_line

_TAKEN_UP = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|part of):? #(\d+)", re.I)


class _Issue(Authored, kw_only=True):
    number: int
    title: str
    state: str
    html_url: str
    comments: int = 0
    pull_request: object = None  # GitHub lists pull requests among the issues


class Issue(NamedTuple):
    number: int
    title: str
    opening: Comment
    comments: list[Comment]

    def text(self, comments: Sequence[Comment]) -> str:
        """Write the issue as a task, with these of its comments."""
        parts = [self.title, f"This is issue #{self.number}.", self.opening.text]
        parts += (f"{one.author} commented:\n\n{one.text}" for one in comments)
        return "\n\n".join(filter(None, parts))


def read_issue(github: GitHub, number: int) -> Issue:
    name = github.repository.name
    try:
        found = github.get(f"issues/{number}", _Issue)
    except NotFoundError:
        raise GitHubError(f"{name} has no issue #{number}. `gh issue list` lists them.") from None
    if found.pull_request:
        raise GitHubError(f"#{number} of {name} is a pull request. Name an issue.")
    if found.state != "open":
        raise GitHubError(f"Issue #{number} of {name} is closed. Reopen it first.")
    return _with_comments(github, found)


def labelled_issues(github: GitHub, label: str) -> list[Issue]:
    """List the open issues that have the label, oldest first."""
    found = github.all("issues", _Issue, labels=label, state="open", direction="asc")
    issues = {one.number: one for one in found if not one.pull_request}  # pages can overlap
    return [_with_comments(github, one) for one in issues.values()]


def taken_up(github: GitHub) -> dict[int, str]:
    """Map each issue that an open pull request deals with to that pull request's address."""
    pulls = (one for one in github.all("pulls", _Issue, state="open") if one.is_by_insider)
    return {int(number): one.html_url for one in pulls for number in _TAKEN_UP.findall(one.text)}


def _with_comments(github: GitHub, found: _Issue) -> Issue:
    opening = Comment(f"issue {found.id}", found.author, found.is_by_insider, found.text)
    comments = conversation(github, found.number) if found.comments else []
    return Issue(found.number, one_line(found.title, 256), opening, comments)
