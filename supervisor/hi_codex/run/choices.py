"""Reading a question's options from the Markdown lists around it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hi_codex.codex.events import Question, QuestionPart

_LIST_ITEM = re.compile(r"(\s*)(?:[-*•]|\d{1,2}[.)]|[A-Za-z][.)])\s+(.+)")
_QUESTION_MARK = re.compile(r"[?？؟](?:[\s*_\"”’)）]|$)|？")
_REMARK_CHARACTERS = 300  # a longer text after a list has moved on from its question


class _Item(NamedTuple):
    lines: list[str]
    nested: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.lines)


class _Section(NamedTuple):
    """Some prose, and the list that follows it."""

    lines: list[str]
    items: list[_Item]

    @property
    def prose(self) -> str:
        return "\n".join(self.lines).strip()

    @property
    def last_paragraph(self) -> str:
        return self.prose.rpartition("\n\n")[2]

    @property
    def text(self) -> str:
        return "\n".join([self.prose, *(f"- {_with_details(item)}" for item in self.items)]).strip()

    @property
    def has_asking_item(self) -> bool:
        return any(_asks(item.text) for item in self.items)

    @property
    def lists_questions(self) -> bool:
        """Return whether the items are questions or their headings, and not options."""
        asking = sum(_asks(item.text) for item in self.items)
        are_headings = all(len(item.nested) > 1 for item in self.items) and not _asks(self.prose)
        return bool(self.items) and (2 * asking >= len(self.items) or are_headings)


def question_in(text: str) -> Question:
    """Read a text that is known to ask something."""
    return _question_of(_sections(text))


def closing_question_in(text: str) -> Question | None:
    """Read the end of a text, if that asks something."""
    sections = _sections(text)
    if not sections[-1].items and _asks(paragraph := sections[-1].last_paragraph):
        return Question(paragraph)
    remark = [] if sections[-1].items else [sections.pop()]
    if remark and len(remark[0].prose) > _REMARK_CHARACTERS:
        return None
    asking: list[_Section] = []
    for section in reversed(sections):
        lists_questions = section.lists_questions and section.has_asking_item
        if not (_asks(section.last_paragraph) or lists_questions):
            break
        asking.insert(0, _Section([section.last_paragraph], section.items))
    if asking:
        return _question_of([*asking, *remark])
    if not remark and (last := sections[-1]).has_asking_item:
        return Question(_Section([last.last_paragraph], last.items).text)
    return None


def as_one(questions: Sequence[Question]) -> Question:
    """Join questions that were asked together, and number their options in one sequence."""
    if len(questions) == 1:
        return questions[0]
    options, parts = list[str](), list[QuestionPart]()
    for one in questions:
        numbers = range(len(options) + 1, len(options) + len(one.options) + 1)
        parts.append(QuestionPart(one.text, tuple(numbers)))
        options += one.options
    text = "\n\n".join(one.text for one in questions)
    return Question(text, tuple(options), tuple(parts) if options else ())


def _asks(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))


def _sections(text: str) -> list[_Section]:
    sections, margin = [_Section([], [])], 0
    for line in text.strip().expandtabs(4).splitlines():
        items, found = sections[-1].items, _LIST_ITEM.fullmatch(line)
        is_nested = len(line) - len(line.lstrip()) > margin + 1
        if found and items and is_nested:
            items[-1].nested.append(found[2].strip())
        elif found:
            items.append(_Item([found[2].strip()], []))
            margin = len(found[1])
        elif not items:
            sections[-1].lines.append(line)
        elif line.strip() and is_nested and items[-1].nested:
            items[-1].nested[-1] += f" {line.strip()}"
        elif line.strip() and is_nested:
            items[-1].lines.append(line.strip())
        elif line.strip():
            sections.append(_Section([line], []))
    return sections


def _question_of(sections: Sequence[_Section]) -> Question:
    """Make one question of the sections. Whatever is no option stays in its text."""
    asked, unplaced = list[Question](), list[str]()

    def add(text: str, options: Sequence[str]) -> None:
        asked.append(Question("\n\n".join(filter(None, [*unplaced, text])), tuple(options)))
        unplaced.clear()

    last_asking = max((at for at, one in enumerate(sections) if _asks(one.prose)), default=0)
    for position, section in enumerate(sections):
        asks_later = position < last_asking
        if section.lists_questions:
            unplaced.append(section.prose)
            for item in section.items:
                add(item.text, item.nested)
        elif section.items and (_asks(section.prose) or not asks_later):
            add(section.prose, [_with_details(item) for item in section.items])
        elif asked and not section.items and _asks(section.prose):
            add(section.prose, ())
        else:
            unplaced.append(section.text)
    if unplaced:
        last = asked.pop() if asked else Question("")
        unplaced.insert(0, last.text)
        add("", last.options)
    return as_one(asked)


def _with_details(item: _Item) -> str:
    return f"{item.text} ({'; '.join(item.nested)})" if item.nested else item.text
