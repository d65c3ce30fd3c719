"""Where a success is kept, and how those that are pending are asked about."""

import itertools
import re
from pathlib import Path
from typing import Literal

from hi_codex.errors import HiCodexError
from hi_codex.memory.hosts import LessonHost
from hi_codex.memory.ledger import Ledger, Route, Success

MOST_SHOWINGS = 3  # reports that ask about a lesson before it is filed without an answer

_LESSONS, _PREFERENCES = "hi-codex-lessons.md", "hi-codex-preferences.md"
_CHOICE = re.compile(r"([0-9]{1,6})([ABC])")


def file_of(route: Route, host: LessonHost, project: str, skill: str = "") -> Path:
    """Return the file for lessons of this route. No agent loads any of these by itself."""
    return {
        "project": Path(project, ".agents", "memories", _LESSONS),
        "global": host.home / "memories" / _LESSONS,
        "preference": host.home / "memories" / _PREFERENCES,
        "skill": host.skills / skill / "references" / "learned" / _LESSONS,
    }[route]


def has_skill(host: LessonHost, name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", name)) and (host.skills / name / "SKILL.md").is_file()


def contradicted_lesson(ledger: Ledger, new: Success, project: str) -> Success | None:
    """Find a kept lesson that `new` contradicts, or that names another substitute program."""
    for old in ledger.successes:
        two_answers = new.way == old.way == "comparison" and new.mends and new.mends == old.mends
        applies = old.route != "pending" and (old.route != "project" or old.project == project)
        if applies and old.id != new.id and (old.id == new.rival or two_answers):
            return old
    return None


def pending(ledger: Ledger) -> list[Success]:
    waiting = (success for success in ledger.successes if success.route == "pending")
    return sorted(waiting, key=lambda success: success.number)


def ask_about_or_file_pending(ledger: Ledger, project: str) -> tuple[list[Success], list[Success]]:
    """Return the project's lessons to ask about, and those filed for lack of an answer."""
    taken = {success.number for success in pending(ledger)}
    free = (number for number in itertools.count(1) if number not in taken)
    asked, filed = [], []
    for success in pending(ledger):
        if success.project != project:
            continue
        if success.showings >= MOST_SHOWINGS:
            file_under(success, "project", "auto")
            filed.append(success)
        else:
            success.number = success.number or next(free)
            asked.append(success)
    return sorted(asked, key=lambda success: success.number), filed


def read_choices(ledger: Ledger, words: list[str]) -> list[tuple[Success, str]]:
    """Read `1A 2b,3C` as lessons with their letters. One bad choice refuses them all."""
    numbered = {success.number: success for success in pending(ledger) if success.showings}
    choices = []
    for word in filter(None, re.split(r"[\s,，、]+", " ".join(words))):
        if not (choice := _CHOICE.fullmatch(word.upper())):
            raise HiCodexError(f'"{word}" is no choice. Give a number and A, B or C, as in 1A 2B.')
        if not (success := numbered.pop(int(choice[1]), None)):
            raise HiCodexError(
                f"No lesson is pending as {choice[1]}, or it was named twice. Nothing was changed. "
                "`summarize confirm` lists them."
            )
        choices.append((success, choice[2]))
    return choices


def file_under(success: Success, route: Route, settled: Literal["confirmed", "auto"]) -> None:
    success.route, success.settled, success.rival, success.number = route, settled, "", 0
