"""The subjects of commits, in the style of the repository's log."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from hi_codex.text import one_line, plural, printable
from hi_codex.workspace.git import Git

RUN_TRAILER = "Hi-Codex-Run"

_LONGEST = 72
_LONGEST_NAMES = 50
_SAMPLE = 20
_CONVENTIONAL = re.compile(
    r"(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^)]*\))?!?: "
)
_PREFIX = re.compile(r"(\S+: |\[[^]]+] )?")  # such as `parser: ` or `[docs] `
_VERBS = {"A": "Add", "D": "Remove"}


def recent_subjects(git: Git, commit: str) -> list[str]:
    """List the subjects of the latest commits up to `commit`, apart from merges."""
    options = ("-z", "--no-merges", f"--max-count={_SAMPLE}", "--format=%s")
    return [one_line(printable(one), 200) for one in git.names("log", *options, commit, "--")]


def changes_between(git: Git, older: str, newer: str) -> dict[str, str]:
    """Map each path that differs between two commits or trees to git's letter for the change."""
    words = git.names("diff-tree", "-r", "-z", "--no-renames", "--name-status", older, newer)
    return dict(zip(words[1::2], words[::2], strict=True))


def subject_from_files(changes: Mapping[str, str]) -> str:
    """Say what a change does to which files, which is all that code can know of it."""
    letters = set(changes.values())
    verb = _VERBS.get(letters.pop(), "Update") if len(letters) == 1 else "Update"
    *first, last = [printable(PurePosixPath(path).name) for path in changes] or ["no file"]
    names = f"{', '.join(first)} and {last}" if first else last
    if first and len(names) > _LONGEST_NAMES:
        names = f"{one_line(first[0], 30)} and {plural(len(first), 'other file')}"
    return one_line(f"{verb} {names}", _LONGEST_NAMES + 10)


def styled(subject: str, log: Sequence[str]) -> str:
    """Give a subject the type, the first letter's case and the full stop that most of `log` has."""

    def most(votes: Sequence[object]) -> bool:
        return len(votes) > 1 and 2 * sum(map(bool, votes)) > len(votes)

    prefix, text = _split(one_line(subject, 1000).rstrip("."))
    if not prefix and most([_CONVENTIONAL.match(one) for one in log]):
        prefix = "chore: "
    if re.match(r"[A-Za-z][a-z]+( |$)", text):  # a name such as `README` or `a.py` stays as it is
        is_lower = most([_split(one)[1][:1].islower() for one in log])
        text = (text[0].lower() if is_lower else text[0].upper()) + text[1:]
    return one_line(prefix + text + "." * most([one.endswith(".") for one in log]), _LONGEST)


def _split(subject: str) -> tuple[str, str]:
    found = _CONVENTIONAL.match(subject) or _PREFIX.match(subject)
    assert found
    return found[0], subject[found.end() :]
