"""The dependencies that an author names in a Markdown task, in any of the usual spellings."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from hi_codex.batch.plans.draft import Draft, PlanError, Status, Warnings
from hi_codex.batch.plans.identity import identity
from hi_codex.batch.plans.lines import Line
from hi_codex.batch.plans.order import MAX_DEPENDENCIES, too_many
from hi_codex.text import one_line

_KEYWORD = re.compile(
    r"(?<![^\W_])(?<!not )(?<!no )(?<!longer )(?<!nothing )(?:"
    r"(?P<clear>depends[ _-]?(?:up)?on|dependent on|blocked[ _-]?by|waits (?:for|on)"
    r"|(?:depends|dependenc(?:y|ies)|deps?|prereq(?:uisite)?s?)(?=[*_]*[:：]|\s+(?:#|T?\d))"
    r"|依赖于?|依存|depende de|зависит от)"
    r"|(?P<blocks>blocks)|after|requires|needs|once|follows|builds on|waiting (?:for|on))"
    r"(?![a-z])[*_]*(?P<colon>\s?[:：]+)?[*_]*",
    re.IGNORECASE,
)
_NAME = r"#?(?:[A-Za-z][A-Za-z\d]{0,11}[-_.]){0,3}[A-Za-z]{0,4}\d(?:[\w.-]{0,30}[A-Za-z\d])?"
_REFERENCE = re.compile(
    rf"(?<![\w./-])(?P<word>(?:sub)?(?:task|iteration|step|item)s?\s+|任务\s*)?"
    rf"(?P<first>{_NAME}|(?(word)(?-i:[A-Z](?:[-+]\d)?\b)|(?!)))"
    rf"(?:\s*(?:[-–—~]|\.\.+|to|through)\s*(?:task\s+)?(?P<last>{_NAME}))?",
    re.IGNORECASE | re.ASCII,
)
_SEPARATOR = re.compile(r"(?:[\s,，、&+/\[]|\band\b)*")
_AFTER_SEPARATOR = re.compile(r"(?:^|[,，、&+/\[]|\band)\s*$")
_ALONE = re.compile(r"\s*(?:$|[,，、;&/()\]]|\.(?!\w)|(?<= )[-–—+] |(?:and|is|are|being)\b)")
_NOTHING = re.compile(r"\W*(?:none|nothing|no\b|n/a|无|なし|$)", re.IGNORECASE)
_CODE = re.compile(r"`[^`]*`")
_FIELD_START = re.compile(r"(?:\A|\n)[\W_]*\Z|[|;·]\W*\Z")
_BULLETS = re.compile(r"(?:\n *[-*+] [^\n\[*]{1,200}(?=\n|$))+")


class _Force(Enum):
    """How surely a clause states a dependency."""

    CERTAIN = auto()  # (depends on 2)
    LIKELY = auto()  # Blocked by: 2
    POSSIBLE = auto()  # (after 2)
    IN_PASSING = auto()  # Do it after #2


class _Clause(NamedTuple):
    line: int
    text: str
    force: _Force
    is_reversed: bool


class _Names:
    """The places of the tasks, by all that a dependency may call them."""

    def __init__(self, drafts: list[Draft]) -> None:
        self.drafts = drafts
        # The author's own labels come first, so that `#2` is not taken for the second task.
        self._tables: list[dict[str, list[int]]] = [{}, {}, {}, {}]
        self._titles: dict[str, list[int]] = {}
        is_lazy = len(drafts) > 1 and len({draft.label for draft in drafts}) == 1  # 1. 1. 1.
        for place, draft in enumerate(drafts):
            names = ([] if is_lazy else [draft.label], [draft.id], draft.parts, [_digits(draft.id)])
            for table, own in zip(self._tables, names, strict=True):
                for name in {*own} - {""}:
                    table.setdefault(name.upper(), []).append(place)
            self._titles.setdefault(identity(draft.title), []).append(place)
        self._prefixes = {_prefix(name) for table in self._tables for name in table} | {"T"}

    def places(self, name: str) -> list[int]:
        name = name.upper()
        spellings = [name]
        if not (name.startswith("#") and "#" in self._prefixes):
            spellings += [name.lstrip("#"), _digits(name)] if _prefix(name) in "#T" else []
        found = (table.get(one) for one in spellings for table in self._tables)
        return next(filter(None, found), [])

    def is_label(self, name: str) -> bool:
        return name.upper() in self._tables[0]

    def titled(self, title: str) -> list[int]:
        return self._titles.get(identity(title.strip("\"'“”")), [])

    def is_marked(self, name: str) -> bool:
        """Return whether the name looks like a task's, as a bare number or `ES2020` does not."""
        return bool(prefix := _prefix(name.upper())) and (prefix == "#" or prefix in self._prefixes)


def _prefix(name: str) -> str:
    return re.split(r"\d", name)[0].rstrip("-_.")


def _digits(name: str) -> str:
    return re.sub(r"^(?:#|[A-Za-z]+[-_]?)?0*(?=\d)", "", name)


def name_dependencies(
    tasks: dict[Draft, list[Line]], prose: list[Line], warnings: Warnings
) -> bool:
    """Fill in what each open task names. Return whether all but the first state that in full."""
    names = _Names(drafts := list(tasks))
    is_ordered = any(draft.stage for draft in drafts)
    stated, total = set(), 0
    for draft, lines in tasks.items():
        for clause in _clauses(lines):
            if draft.status is not Status.OPEN:
                stated.add(draft)
                continue
            others = list(_named_in(clause, draft, names, warnings))
            if (total := total + len(others)) > MAX_DEPENDENCIES:
                raise too_many(draft)
            is_clear = clause.force in (_Force.CERTAIN, _Force.LIKELY) and not clause.is_reversed
            if is_clear and (others or _NOTHING.match(clause.text)):
                stated.add(draft)
            elif is_clear and not is_ordered:  # so nothing else keeps the order that was asked for
                _names_no_task(clause, draft, drafts[0], warnings)
            for other in others:
                _bind(clause, draft, other, warnings)
    for clause in () if is_ordered else _clauses(prose):
        if any(
            names.is_marked(one) and names.places(one) for one, *_ in _references(clause, names)
        ):
            warnings.add(
                clause.line,
                "This seems to state a dependency, but it is in no task, so it has no effect. "
                "Write (depends on ID) in the task that has to wait.",
            )
    return stated.issuperset(drafts[1:])


def _bind(clause: _Clause, draft: Draft, other: Draft, warnings: Warnings) -> None:
    later, earlier = (other, draft) if clause.is_reversed else (draft, other)
    if clause.force is not _Force.CERTAIN and other is draft:
        return
    if clause.force in (_Force.POSSIBLE, _Force.IN_PASSING) and earlier.stage > later.stage:
        warnings.add(
            clause.line,
            f"This may mean that task {later.id} waits for task {earlier.id}, which comes later. "
            "The plan's order is kept.",
        )
    else:
        later.named.append(earlier)


def _names_no_task(clause: _Clause, draft: Draft, first: Draft, warnings: Warnings) -> None:
    problem = f'Task {draft.id} depends on "{one_line(clause.text, 40)}", which is not the id of a'
    remedy = f"Name one, as in (depends on {first.id}), or reword the remark."
    if clause.force is _Force.CERTAIN and clause.line == draft.line:
        raise PlanError(clause.line, f"{problem} task. {remedy}")
    warnings.add(clause.line, f"{problem} task, so it does not wait. {remedy}")


def _named_in(clause: _Clause, draft: Draft, names: _Names, warnings: Warnings) -> Iterator[Draft]:
    drafts = names.drafts

    def place_of(name: str) -> int | None:
        places = names.places(name)
        near = [place for place in places if drafts[place].heading == draft.heading]
        if len(places) == 1 or len(near) == 1:
            return (near or places)[0]
        lines = " and ".join(str(drafts[place].line) for place in places[:2])
        problem = f"Task {draft.id} depends on {name}, but " + (
            f"the tasks on lines {lines} are both called that."
            if places
            else f"no task has that id. The ids run from {drafts[0].id} to {drafts[-1].id}."
        )
        on_first_line = clause.force is _Force.LIKELY and clause.line == draft.line
        if clause.force is _Force.CERTAIN or on_first_line:
            raise PlanError(clause.line, problem)
        if clause.force is not _Force.IN_PASSING or not draft.stage:
            warnings.add(clause.line, f"{problem} The remark is read as text.")
        return None

    if clause.force is not _Force.IN_PASSING:
        titled = (names.titled(part) for part in {clause.text, *re.split(r", | and ", clause.text)})
        yield from (drafts[place] for place in sorted(one[0] for one in titled if len(one) == 1))
    for ends in _references(clause, names):
        places = [place for name in ends if (place := place_of(name)) is not None]
        if len(places) == len(ends):
            is_own_part = drafts[places[0]] is draft and ends[0] in draft.parts
            yield from () if is_own_part else drafts[min(places) : max(places) + 1]


def _references(clause: _Clause, names: _Names) -> Iterator[list[str]]:
    """Each name in the clause, or the two ends of a range."""
    text, reached, in_list = clause.text, 0, False
    if _NOTHING.match(text):
        return
    is_clear = clause.force in (_Force.CERTAIN, _Force.LIKELY)
    for found in _REFERENCE.finditer(text):
        if not is_clear and not _SEPARATOR.fullmatch(text, reached, found.start()):
            return
        first, word = found["first"], (found["word"] or "").lower()
        if word.startswith(("step", "item")) and not is_clear and not names.is_label(first):
            return  # it may be a step of the task itself, or an item of another list
        # A bare number counts only where it stands alone in a list, unlike the 2 of "Phase 2".
        is_listed = first[0].isdigit() and _AFTER_SEPARATOR.search(text[: found.start()])
        may_be_bare = in_list or clause.force is not _Force.IN_PASSING
        if word or names.is_marked(first):
            in_list = True
        elif not (is_listed and may_be_bare and _ALONE.match(text, found.end())):
            continue
        reached = found.end()
        yield [first, found["last"]] if found["last"] else _split_range(first, names)


def _split_range(name: str, names: _Names) -> list[str]:
    """`T1-3` is a range, unless a task has that id."""
    found = re.fullmatch(r"(.*?\d[a-z]?)(?:-|\.\.+)(#?[A-Za-z-]*\d.*)", name)
    return [found[1], found[2]] if found and not names.places(name) else [name]


def _clauses(lines: list[Line]) -> Iterator[_Clause]:
    """What follows each word for a dependency. In brackets, it may be wrapped over lines."""
    text = "\n".join("" if line.fenced else line.text for line in lines)
    text = _CODE.sub(lambda code: _unquote(code[0]), text)
    row = start = 0
    keywords = list(_KEYWORD.finditer(text))
    ends = [*(found.start() for found in keywords[1:]), len(text)]
    for found, end in zip(keywords, ends, strict=False):
        row, start = row + text.count("\n", start, found.start()), found.start()
        before, rest = text[max(0, start - 40) : start], text[found.end() : found.end() + 1000]
        words, force = _scope(found, before, rest, on_first_line=not row)
        words = " ".join(words[: end - found.end()].replace("*", "").split()).strip(" ,;._]")
        yield _Clause(lines[row].number, words, force, bool(found["blocks"]))


def _scope(
    keyword: re.Match[str], before: str, rest: str, *, on_first_line: bool
) -> tuple[str, _Force]:
    """Return the part of `rest` that belongs to the keyword, and how surely it is a dependency."""
    closed = re.match(r"([^()（）]*+)[)）]", rest)
    if closed and re.search(r"(?:[(（][*_]*|[,;] ?)\Z", before):
        if " ".join(keyword[0].lower().split()).startswith("depends on"):
            return closed[1], _Force.CERTAIN
        return closed[1], _Force.LIKELY if keyword["clear"] else _Force.POSSIBLE
    words = re.split(r"\n|\. |[|;]", rest, maxsplit=1)[0]
    starts_line = _FIELD_START.search(before)
    if before.endswith("[") or (keyword["colon"] and (starts_line or on_first_line)):
        if not words.strip() and (listed := _BULLETS.match(rest)):
            words = re.sub(r"\n *[-*+] ", ", ", listed[0]).lstrip(", ")
        return words, _Force.LIKELY if keyword["clear"] else _Force.POSSIBLE
    if keyword["clear"] and (starts_line or on_first_line) and _REFERENCE.match(words.strip(" *")):
        return words, _Force.LIKELY
    return words, _Force.IN_PASSING


def _unquote(code: str) -> str:
    """An id may be written as code, but a whole clause in code is only an example."""
    return "\n" * code.count("\n") if _KEYWORD.search(code) or "(" in code else code.strip("`")
