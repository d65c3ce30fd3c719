"""`--issue` and `--label`: which of an issue's texts Codex gets."""

from collections.abc import Sequence
from pathlib import Path

from hi_codex.cli.output import confirm, on_terminal, tell, warn
from hi_codex.errors import HiCodexError
from hi_codex.github.client import GitHub
from hi_codex.github.comments import Comment
from hi_codex.github.issues import Issue, labelled_issues, read_issue, taken_up
from hi_codex.text import one_line, visible

_OUTSIDER = "who is not the repository's owner, a member or a collaborator"


def goal_of_issue(workspace: Path, number: int) -> str:
    if (text := _vetted(read_issue(GitHub(workspace), number), may_ask=True)) is None:
        raise HiCodexError(f"Issue #{number} was not taken, so nothing was done.")
    return text


def texts_of_label(
    workspace: Path, label: str, only: Sequence[str], *, may_ask: bool
) -> dict[int, str]:
    """Map each issue that is to be done to its text, whose first line is its title."""
    github, texts = GitHub(workspace), dict[int, str]()
    if not (issues := labelled_issues(github, label)):
        raise HiCodexError(
            f'{github.repository.name} has no open issue with the label "{one_line(label)}". '
            "`gh label list` lists the labels."
        )
    pulls = {} if only else taken_up(github)
    for issue in (one for one in issues if not only or str(one.number) in only):
        if address := pulls.get(issue.number):
            warn(f"Issue #{issue.number} is left out, because it has a pull request: {address}")
        elif text := _vetted(issue, may_ask=may_ask):
            texts[issue.number] = text
    return texts


def _vetted(issue: Issue, *, may_ask: bool) -> str | None:
    """Return the issue's text without what outsiders wrote, unless the user agrees to that."""

    def is_taken(comment: Comment, name: str, text: str) -> bool:
        if comment.is_by_insider:
            return True
        about = f"{name} is by {one_line(comment.author)}, {_OUTSIDER}"
        if not (may_ask and on_terminal()):
            warn(f"{about}. It is left out, unless you agree to it at a start on a terminal.")
            return False
        tell(f"{about}:")
        for line in text.split("\n"):
            tell(f"  | {visible(line)}")
        return confirm("Give this text to Codex?")

    name = f"#{issue.number}"
    if not is_taken(issue.opening, f"Issue {name}", f"{issue.title}\n\n{issue.opening.text}"):
        return None
    taken = [one for one in issue.comments if is_taken(one, f"A comment on {name}", one.text)]
    return issue.text(taken)
