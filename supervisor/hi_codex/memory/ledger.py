"""The ledger: every lesson, and the sessions that it was seen in.

No count is stored. Each is derived from the sessions, so recording one again inflates none.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import Literal

import msgspec

from hi_codex.file_format import FORMAT
from hi_codex.triggers.summarize import ID_LENGTH

DAY = 86_400
RULE_CHARACTERS = 300

Kind = Literal["TOOL_ERR", "EXEC_FAIL", "ENV_MISS", "CFG_MISS", "RETRY", "LOGIC"]
Cause = Literal["PROC", "ASSU", "ENVR", "TOOL", "KNOW"]
Way = Literal["recovery", "best path", "comparison", "approval", "instruction"]
Tag = Literal["architecture", "pitfall", "config", "convention", "path", "utility"]
Route = Literal["project", "global", "preference", "skill", "pending"]
Tier = Literal["hot", "warm", "cold", "archive"]

NEEDS: tuple[Kind, ...] = ("ENV_MISS", "CFG_MISS")  # what the user may have to provide

_NEGATION = re.compile(r"\b(?:never|don.t|do not|no)\b|不要|禁止|不许|别")
_FILLER = re.compile(
    r"\b(?:always|ever|please|remember|from now on|here|in|this|repo|repository|project|the|an?"
    r"|we|you|should|must)\b|以后|今后|记住|永远|一律|这个|项目|仓库|[请都里]"
)


class Sighting(msgspec.Struct, rename="camel"):
    time: float
    count: int = 1
    resolved: bool = False


class BaseLesson(msgspec.Struct, rename="camel", kw_only=True, tag_field="track"):
    id: str
    text: str  # one masked line of Markdown: the rule. An error may have none.
    wording: int = 0  # 2 if it is the model's, which a template does not replace
    tier: Tier = "warm"  # the hot lessons are the global rules
    loaded_in: list[str] = []  # the projects whose memory file holds it
    promoted: float = 0  # when the user last approved it
    demoted: float = 0
    project: str = ""  # where it was last seen, and takes up room while it is warm
    touched: float = 0  # when it was last seen, looked up, promoted or demoted
    uses: int = 0  # how often a search has found it
    verdict: str = ""  # of `deep verify`
    urls: list[str] = []
    sightings: dict[str, Sighting] = {}  # by session

    @property
    def count(self) -> int:
        return sum(sighting.count for sighting in self.sightings.values())

    @property
    def times(self) -> list[float]:
        return sorted(sighting.time for sighting in self.sightings.values())

    @property
    def scopes(self) -> list[str]:
        """List the projects in which the lesson is a rule. An empty string means all of them."""
        return [""] if self.tier == "hot" else self.loaded_in

    @property
    def adopted(self) -> bool:
        """Tell whether the user has agreed to the lesson's text, which then stays fixed."""
        return bool(self.scopes)


class Error(BaseLesson, tag="error"):
    kind: Kind
    cause: Cause
    symptom: str
    missing_program: str = ""  # the one kind of error that holds for the whole machine

    @property
    def relapses(self) -> int:
        """Count the sessions in which the error has come back since its rule was approved."""
        return sum(time > self.promoted for time in self.times) if self.promoted else 0


class Success(BaseLesson, tag="success"):
    way: Way
    tag: Tag
    route: Route = "pending"
    suggested: Route = "project"  # while it is pending, where `deep write` would put it
    skill: str = ""
    mends: str = ""  # the error that it got past
    rival: str = ""  # while it is pending, the lesson that it contradicts
    number: int = 0  # while it is pending, what `confirm` calls it
    showings: int = 0  # the reports that have asked about it
    settled: Literal["", "confirmed", "auto"] = ""

    @property
    def adopted(self) -> bool:
        return self.settled == "confirmed" or bool(self.scopes)


Lesson = Error | Success


class LedgerSession(msgspec.Struct, rename="camel"):
    project: str
    time: float  # of its last record
    title: str = ""
    build_failed: bool = False
    dismissed: list[str] = []  # read only: older ledgers have here what is now `declined`


class Ledger(msgspec.Struct, rename="camel"):
    format: int = FORMAT
    id: str = msgspec.field(default_factory=lambda: os.urandom(8).hex())  # in each page's checksum
    runs: int = 0
    skipped: int = 0  # pending lessons that the user turned down
    sessions: dict[str, LedgerSession] = {}
    lessons: dict[str, Lesson] = {}
    blocks: dict[str, str] = {}  # each file with a block of ours: its project, or "" if global
    declined: dict[str, str] = {}  # the id and text of each lesson that must not be offered again

    @property
    def errors(self) -> list[Error]:
        return [lesson for lesson in self.lessons.values() if isinstance(lesson, Error)]

    @property
    def successes(self) -> list[Success]:
        return [lesson for lesson in self.lessons.values() if isinstance(lesson, Success)]

    def projects_of(self, lesson: Lesson) -> set[str]:
        return {lesson.project, *(self.sessions[each].project for each in lesson.sightings)}

    def clean_sessions(self, rule: Error) -> int:
        """Count the sessions without the error since it became a rule or last came back."""
        since = _clean_since(rule)
        return sum(
            session.time > since and name not in rule.sightings
            for name, session in self.sessions.items()
        )

    def declined_ids(self) -> set[str]:
        return {*self.declined, *(name for s in self.sessions.values() for name in s.dismissed)}


def clean_days(error: Error, now: float) -> int:
    return max(0, int((now - _clean_since(error)) // DAY))


def by_frequency(errors: Iterable[Error]) -> list[Error]:
    return sorted(errors, key=lambda error: (-len(error.sightings), -error.count, -error.touched))


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:ID_LENGTH]


def id_of_wording(text: str, project: str) -> str:
    """Return one id for "Never use npm here." and "don't use npm in this repo"."""
    words = re.findall(r"\w+", _FILLER.sub("", _NEGATION.sub("not ", text.casefold())))
    return fingerprint(project, "".join(words))


def _clean_since(error: Error) -> float:
    return max([error.promoted, *error.times])
