"""Which tasks each task waits for: those that its form implies, and those that it names."""

import graphlib
import itertools
import re
from collections.abc import Iterator

from hi_codex.batch.plans.forms import Draft
from hi_codex.batch.plans.lines import PlanError
from hi_codex.text import one_line

MAX_DEPENDENCIES = 1_000_000
_CLAUSE = re.compile(r"(?:[(（]|[,;] ?)depends\s+on\b:?([^()（）]{0,1000}+)[)）]", re.IGNORECASE)
_CODE = re.compile(r"`[^`]*`")
_ID = r"\d+(?:\.\d+)*(?:[a-z]\d?)?"
# A bare number counts only where it stands alone in the list, unlike the 2 of "Phase 2".
_BARE = rf"(?:^|[,，、&+/]|\band)\s*(?=#?{_ID}\s*(?:$|[^\w\s.]|\.\.|(?:and|to|through)\b))"
_REFERENCE = re.compile(
    rf"(?:\b(?=T-?\d)|\b(?:tasks?|iterations?)\s+|{_BARE})"
    rf"#?(?P<first>(?:T-?)?{_ID}(?-i:-[A-Z]{{2,9}})?)\b"
    rf"(?:\s*(?:[-–—~]|\.\.+|to|through)\s*(?:task\s+)?(?P<last>(?:T-?)?{_ID})\b)?",
    re.IGNORECASE,
)


def dependencies_of(drafts: list[Draft]) -> dict[str, tuple[str, ...]]:
    """Map each task's id to the ids of the tasks that it waits for.

    A ticked task waits for nothing, and only a task that names it waits for it.
    """
    places = _places(drafts)
    waits: dict[str, tuple[str, ...]] = {draft.id: () for draft in drafts}
    before: tuple[str, ...] = ()
    total = 0
    to_do = (draft for draft in drafts if not draft.done)
    for _, group in itertools.groupby(to_do, lambda draft: draft.stage):
        stage = list(group)
        for draft in stage:
            named = _named_by(draft, drafts, places)
            waits[draft.id] = tuple(dict.fromkeys(itertools.chain(before, named)))
            total += len(waits[draft.id])
            if total > MAX_DEPENDENCIES:
                problem = f"The plan has more than {MAX_DEPENDENCIES:,} dependencies. Split it."
                raise PlanError(draft.line, problem)
        before = tuple(draft.id for draft in stage)
    _refuse_circle(waits, drafts)
    return waits


def _places(drafts: list[Draft]) -> dict[str, int]:
    """Each task's place by its id, and by its bare number where no other task has the same."""
    places: dict[str, int] = {}
    for place, draft in enumerate(drafts):
        if (first := places.setdefault(draft.id.upper(), place)) != place:
            raise PlanError(
                draft.line,
                f"The id {draft.id} is already used on line {drafts[first].line}. "
                "Give each task an id of its own.",
            )
    by_number: dict[str, list[int]] = {}
    for task_id, place in places.items():
        by_number.setdefault(_number(task_id), []).append(place)
    return {number: found[0] for number, found in by_number.items() if len(found) == 1} | places


def _number(task_id: str) -> str:
    return task_id.upper().lstrip("T-0") or "0"


def _named_by(draft: Draft, drafts: list[Draft], places: dict[str, int]) -> Iterator[str]:
    def place_of(name: str, line: int) -> int:
        place = places.get(name.upper(), places.get(_number(name)))
        if place is None:
            raise PlanError(
                line,
                f"Task {draft.id} depends on {name}, but no task has that id. "
                f"The ids run from {drafts[0].id} to {drafts[-1].id}.",
            )
        return place

    spans = set()
    for line, clause in _clauses(draft):
        references = list(_REFERENCE.finditer(clause))
        # Without a stage, nothing else would keep the order that the writer asked for.
        if not references and line == draft.line and drafts[-1].stage == 0:
            raise PlanError(
                line,
                f'Task {draft.id} depends on "{one_line(clause, 40)}", which is not the id of a '
                f"task. Name one, as in (depends on {drafts[0].id}), or reword the remark.",
            )
        for found in references:
            ends = [place_of(name, line) for name in found.group("first", "last") if name]
            spans.add((min(ends), max(ends)))
    reached = 0
    for first, last in sorted(spans):
        yield from (other.id for other in drafts[max(first, reached) : last + 1])
        reached = max(reached, last + 1)


def _clauses(draft: Draft) -> Iterator[tuple[int, str]]:
    """What follows each "depends on", with its line. A clause may be wrapped over lines."""
    text = "\n".join("" if line.fenced else line.text for line in draft.lines)
    text = _CODE.sub(lambda code: _unquote(code[0]), text)
    row = start = 0
    for found in _CLAUSE.finditer(text):
        row, start = row + text.count("\n", start, found.start()), found.start()
        yield draft.lines[row].number, " ".join(found[1].replace("*", "").split()).strip(" .")


def _unquote(code: str) -> str:
    """An id may be written as code, but a whole clause in code is only an example."""
    return "\n" * code.count("\n") if "(" in code else code.strip("`")


def _refuse_circle(waits: dict[str, tuple[str, ...]], drafts: list[Draft]) -> None:
    try:
        graphlib.TopologicalSorter(waits).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        first = next(draft for draft in drafts if draft.id in circle)
        at = circle.index(first.id)
        chain = one_line(" → ".join(circle[at:-1] + circle[: at + 1]), 200)
        implied = " In this form of plan, a task also waits for those above it."
        raise PlanError(
            first.line,
            f"These tasks wait for each other in a circle: {chain}."
            f"{implied if drafts[-1].stage else ''} Remove one of the dependencies.",
        ) from None
