"""What authors call their tasks, such as `T012`, `#6`, `US-001` or `2.1`, and the ids from that."""

import re
from enum import Enum, auto
from typing import NamedTuple

from hi_codex.batch.plans.draft import Draft

_NUMBER = r"\d{1,9}(?:\.\d{1,4}){0,4}[a-z]?"
_LABEL = re.compile(
    r"(?P<before>(?:\[P\]\s*)?)(?P<opening>[*_`~\[(]{0,4})(?:"
    r"(?P<SPEC_KIT>T-?\d{1,9}(?:[.-]\d{1,9}){0,3}(?:[A-Za-z]\d?|-[A-Za-z]\d?|-[A-Z]{2,9})?)"
    rf"|(?P<NAME>#{_NUMBER}|(?:[A-Z][A-Z\d]{{0,11}}[-_]){{1,3}}[A-Z]?{_NUMBER}|[A-Z]{{1,4}}\.?{_NUMBER})"
    rf"|(?:(?P<word>(?i:task|step|item|phase)|任务)\s*#?)?(?P<NUMBER>{_NUMBER})"
    r"(?(word)|(?:(?<=\.\d)|(?<=\.\d\d)|(?<=\.\d[a-z])|(?=[.):*\]、]|\s[-–—]\s)))"
    r")(?![A-Za-z0-9]|[.-]\w)(?P<closing>[*_`~\]):.：、]{0,5})\s*(?:[-–—]\s+)?"
)
_TAGS = re.compile(r"(?:[*`]*\[[\w ,+/-]{1,20}\][*`]*(?!\()\s*)*")
_AT_THE_END = re.compile(r"\((#\d+)\)|(?:\(|\[|<!-- ?)id:+ ?([\w.-]+?) ?(?:\)|\]|-->)", re.I)


class Kind(Enum):
    SPEC_KIT = auto()
    NAME = auto()
    NUMBER = auto()  # which, unlike a name, implies an order


class Title(NamedTuple):
    label: str
    kind: Kind | None
    rest: str
    parallel: bool


def split_title(title: str) -> Title:
    """`T012 [P] [US1] Add it` has a label, a title, and the mark of a parallel task."""
    label, kind, rest = "", None, title
    if found := _LABEL.match(title):
        kind = next(kind for kind in Kind if found[kind.name])
        # In `**1. Add it**` the emphasis goes on after the label.
        unclosed = "".join(one for one in found["opening"] if one not in found["closing"] + "[(")
        label, rest = found[kind.name], found["before"] + unclosed + title[found.end() :]
    tags = _TAGS.match(rest)
    parallel = bool(tags and "[P]" in tags[0])
    return Title(
        label, kind, re.sub(r"\[P\]\s*", "", rest, count=1) if parallel else rest, parallel
    )


def label_at_the_end(title: str) -> str:
    found = _AT_THE_END.search(title)
    return found[1] or found[2] if found else ""


def give_ids(drafts: list[Draft]) -> None:
    """Give each task that lacks an id its label, or else its place in the plan.

    Labels serve only if most tasks have one and no two are alike. The `UTF-8` of "UTF-8 support"
    and the `P1` of many tasks are no ids, and stay in the title.
    """
    labels = [draft.label.lstrip("#").upper() for draft in drafts if draft.label]
    usable = len(set(labels)) == len(labels) > len(drafts) / 2
    for draft in drafts:
        if usable and draft.label:
            draft.id = draft.id or draft.label.lstrip("#")
        elif not draft.id:
            draft.title = draft.written_title
    taken = {draft.id for draft in drafts}
    for place, draft in enumerate(drafts, 1):
        draft.id = draft.id or (f"line{draft.line}" if str(place) in taken else str(place))
