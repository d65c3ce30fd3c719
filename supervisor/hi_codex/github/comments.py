"""What people have written on an issue or a pull request, and whose words count."""

from typing import NamedTuple

import msgspec

from hi_codex.github.client import GitHub

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_HUNK_LINES = 6


class _User(msgspec.Struct):
    login: str


class Authored(msgspec.Struct, kw_only=True):
    id: int
    body: str | None = None
    user: _User | None = None  # None once the account is deleted
    author_association: str = "NONE"

    @property
    def author(self) -> str:
        return self.user.login if self.user else "ghost"

    @property
    def is_by_insider(self) -> bool:
        """Return whether the repository's owner, a member or a collaborator wrote it."""
        return self.author_association in _INSIDERS

    @property
    def text(self) -> str:
        return (self.body or "").replace("\r\n", "\n").strip()


class _Review(Authored, kw_only=True):
    state: str


class _LineComment(Authored, kw_only=True):
    path: str
    diff_hunk: str = ""
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None


class Comment(NamedTuple):
    key: str  # which no other comment of the repository has
    author: str
    is_by_insider: bool
    text: str
    place: str = ""  # the file and the line that it is about
    excerpt: str = ""  # the diff up to that line


def conversation(github: GitHub, number: int) -> list[Comment]:
    """List the comments below an issue or a pull request, oldest first."""
    found = github.all(f"issues/{number}/comments", Authored)
    return [_comment("comment", one) for one in found if one.text]


def review_comments(github: GitHub, number: int) -> list[Comment]:
    """List all that may ask for a change to a pull request. The text of an approval does not."""
    on_lines = github.all(f"pulls/{number}/comments", _LineComment)
    reviews = github.all(f"pulls/{number}/reviews", _Review)
    unsent = {one.id for one in reviews if one.state == "PENDING"}  # the user's own drafts
    asking = (one for one in reviews if one.state in ("COMMENTED", "CHANGES_REQUESTED"))
    return [
        *(_comment("review", one) for one in asking if one.text),
        *(_on_line(one) for one in on_lines if one.pull_request_review_id not in unsent),
        *conversation(github, number),
    ]


def _comment(kind: str, found: Authored) -> Comment:
    return Comment(f"{kind} {found.id}", found.author, found.is_by_insider, found.text)


def _on_line(found: _LineComment) -> Comment:
    line = found.line or found.original_line
    return _comment("line", found)._replace(
        place=f"{found.path}, line {line}" if line else found.path,
        excerpt="\n".join(found.diff_hunk.splitlines()[-_HUNK_LINES:]),
    )
