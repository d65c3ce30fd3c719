"""Reading a question's options from the Markdown lists around it.

A wrong button is worse than none, so a list that may be something else stays in the text.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hi_codex.codex.events import Question, QuestionPart

_LIST_ITEM = re.compile(r"(\s*)([-*•]|\d{1,2}[.)]|[A-Za-z][.)])\s+(.+)")
_QUESTION_MARK = re.compile(r"[?？؟](?:[\s*_\"”’)）]|$)|？")
_SEVERAL_QUESTIONS = re.compile(r"\b(things|questions|decisions|answers|choices)\b", re.IGNORECASE)
_ASKS_WHICH = re.compile(r"\b(which|cuál)\b|哪|どちら|どれ", re.IGNORECASE)
_REMARK_CHARACTERS = 300  # a longer text after a list has moved on from its question


class _Item(NamedTuple):
    marker: str
    lines: list[str]
    nested: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.lines)

    @property
    def whole(self) -> str:
        return f"{self.text} ({'; '.join(self.nested)})" if self.nested else self.text

    @property
    def number(self) -> int | None:
        return int(self.marker[:-1]) if self.marker[0].isdigit() else None


class _Section(NamedTuple):
    """Some prose, and the list that follows it."""

    lines: list[str]
    items: list[_Item]

    @property
    def prose(self) -> str:
        return "\n".join(self.lines).strip()

    @property
    def ending(self) -> "_Section":
        """Return the last paragraph, with the list."""
        return _Section([self.prose.rpartition("\n\n")[2]], self.items)

    @property
    def text(self) -> str:
        return "\n".join([self.prose, *(f"{one.marker} {one.whole}" for one in self.items)]).strip()

    @property
    def asking_items(self) -> int:
        return sum(_asks(item.text) for item in self.items)

    @property
    def lists_questions(self) -> bool:
        """Return whether the items are questions or their headings, and not options."""
        enough = len(self.items) if _asks(self.prose) else len(self.items) / 2
        announced = _SEVERAL_QUESTIONS.search(self.prose)
        are_headings = all(
            len(item.nested) > 1 and (announced or item.text.rstrip("*").endswith(":"))
            for item in self.items
        )
        return bool(self.items) and (self.asking_items >= enough or are_headings)


def question_in(text: str) -> Question:
    """Read a text that is known to ask something."""
    return _question_of(_sections(text))


def closing_question_in(text: str) -> Question | None:
    """Read the end of a text, if that asks something."""
    sections = _sections(text)
    remark = [] if sections[-1].items else [sections.pop()]
    is_short = not remark or len(remark[0].prose) <= _REMARK_CHARACTERS
    asking: list[_Section] = []
    for section in (one.ending for one in reversed(sections)):
        if not (_asks(section.prose) or (section.asking_items and section.lists_questions)):
            break
        asking.insert(0, section)
    if sections and not asking and remark and _points_back(remark[0], sections[-1]):
        asking = [sections[-1].ending]
    if asking and is_short:
        return _question_of([*asking, *remark])
    last = (remark or sections)[-1].ending
    return Question(last.text) if _asks(last.prose) or last.asking_items else None


def as_one(questions: Sequence[Question]) -> Question:
    """Join questions that were asked together, and number their options in one sequence."""
    if len(questions) == 1:
        return questions[0]
    options, parts = list[str](), list[QuestionPart]()
    for one in questions:
        numbers = range(len(options) + 1, len(options) + len(one.options) + 1)
        parts.append(QuestionPart(one.text, tuple(numbers)))
        options += one.options
    text = _paragraphs(*(one.text for one in questions))
    return Question(text, tuple(options), tuple(parts) if options else ())


def _asks(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _points_back(remark: _Section, listing: _Section) -> bool:
    """Return whether the remark asks for one of the numbered items before it."""
    is_numbered = len(listing.items) > 1 and len(listing.items[0].marker) > 1
    return is_numbered and _asks(remark.prose) and bool(_ASKS_WHICH.search(remark.prose))


def _sections(text: str) -> list[_Section]:
    sections, margin = [_Section([], [])], 0
    for line in text.strip().expandtabs(4).splitlines():
        items, found = sections[-1].items, _LIST_ITEM.fullmatch(line)
        is_nested = len(line) - len(line.lstrip()) > margin + 1
        if found and items and is_nested:
            items[-1].nested.append(found[3].strip())
        elif found:
            _add_item(sections, _Item(found[2], [found[3].strip()], []))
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


def _add_item(sections: list[_Section], item: _Item) -> None:
    """Add an item. If it continues the numbers, the prose before it was about the previous one."""
    if len(sections) > 1 and not sections[-1].items and not _asks(sections[-1].prose):
        previous = sections[-2].items[-1]
        if item.number and previous.number == item.number - 1:
            previous.nested.append(" ".join(sections.pop().prose.split()))
    sections[-1].items.append(item)


def _question_of(sections: Sequence[_Section]) -> Question:
    """Make one question of the sections. Other text joins the question after it, or the last."""
    asked, other = list[Question](), ""
    for piece in _pieces(sections):
        if isinstance(piece, str):
            other = _paragraphs(other, piece)
        else:
            asked.append(Question(_paragraphs(other, piece.text), piece.options))
            other = ""
    *earlier, last = asked or [Question("")]
    return as_one([*earlier, Question(_paragraphs(last.text, other), last.options)])


def _pieces(sections: Sequence[_Section]) -> Iterator[Question | str]:
    unannounced = _unannounced_options(sections)
    for section in sections:
        if section.lists_questions:
            yield section.prose
            yield from (Question(item.text, tuple(item.nested)) for item in section.items)
        elif section.items and (_asks(section.prose) or section is unannounced):
            yield Question(section.prose, tuple(item.whole for item in section.items))
        else:
            yield section.text


def _unannounced_options(sections: Sequence[_Section]) -> _Section | None:
    """Find the options of a text that asks without a question mark, or only after its list."""
    lists, remark = [one for one in sections if one.items], sections[-1]
    if not lists or any(_asks(one.prose) or one.lists_questions for one in lists):
        return None
    asks_afterwards = not remark.items and _asks(remark.prose)
    return None if asks_afterwards and not _points_back(remark, lists[-1]) else lists[-1]
