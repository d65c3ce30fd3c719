"""What the boxes of one Markdown plan mean, and how that plan ticks them."""

import re
from collections import Counter

from hi_codex.batch.plans import marks
from hi_codex.batch.plans.draft import Edit, Status, Warnings
from hi_codex.batch.plans.labels import split_title
from hi_codex.batch.plans.lines import Item, Line

_EXPLAINED = re.compile(rf"\[(\S)\][\s`*|=:：–—-]{{1,8}}(?:means |for )?({marks.STATUS_WORD})\b")
_ONLY_A_STATUS = re.compile(rf"[\s*=:–—-]*{marks.STATUS_WORD}(?: ?/ ?{marks.STATUS_WORD})*[*.]*")
_KIRO = re.compile(r"\s*\S{1,2}\s+(?:\[.\]\\?\*?\s+\d+\.\s|[_*]+Requirements?:)")
_STRUCK = re.compile(r"[*_]*(?:~~.+?~~|<(s|del|strike)>.+?</\1>)[*_]*(?P<rest>.*)")
_REMEDY = "Empty the box to have it done."


def is_legend(item: Item) -> bool:
    """Return whether the item only explains its mark, as `- [~] In progress` does."""
    return bool(_ONLY_A_STATUS.fullmatch(item.title))


class Boxes:
    def __init__(self, lines: list[Line], warnings: Warnings) -> None:
        self._warnings = warnings
        prose = [line for line in lines if not line.item or is_legend(line.item)]
        self._legend = {
            mark: marks.status_of_word(word)
            for line in prose
            for mark, word in _EXPLAINED.findall(line.text)
        }
        self._is_kiros = any(_KIRO.match(line.text) for line in lines if not line.fenced)
        used = Counter(line.item.mark for line in lines if line.item)
        self._tick = "X" if used["X"] > used["x"] else "x"

    def status(self, line: Line, item: Item, *, warn: bool = True) -> Status:
        status, doubt = self._of_mark(item.mark)
        if status is Status.OPEN:
            status, about_title = of_title(item.title)
            doubt = about_title or (doubt if status is Status.OPEN else "")
        if doubt and warn:
            self._warnings.add(line.number, doubt)
        return status

    def open_among(self, lines: list[Line]) -> list[tuple[Line, Item]]:
        items = ((line, line.item) for line in lines if line.item)
        return [one for one in items if self.status(*one, warn=False) is Status.OPEN]

    def tick(self, line: Line, item: Item) -> list[Edit]:
        if (at := line.raw.find(item.box)) < 0:  # a control character is in the box
            return []
        if item.box == "☐":
            ticked = "☑"
        elif len(item.mark) > 1:
            ticked = item.box.replace(item.mark, "DONE" if item.mark.isupper() else "done")
        else:
            edge = 1 + item.box.startswith("\\"), -1 - item.box.endswith("\\]")
            ticked = item.box[: edge[0]] + self._tick + item.box[edge[1] :]
        return [Edit(line.start + at, line.start + at + len(item.box), ticked)]

    def _of_mark(self, mark: str) -> tuple[Status, str]:
        if status := marks.status_of_mark(mark) or self._legend.get(mark):
            return status, ""
        both = f"[{mark}] can mean that a task is begun or that it is called off."
        if mark == "~" or (mark == "-" and self._is_kiros):
            return Status.OPEN, f"{both} It is read as begun. To leave it out, write (cancelled)."
        if mark == "-":
            return Status.LEFT_OUT, f"{both} It is left out. {_REMEDY}"
        return Status.LEFT_OUT, f"[{mark}] has no fixed meaning, so the task is left out. {_REMEDY}"


def of_title(title: str) -> tuple[Status, str]:
    """Return what the title makes of an open task, and the doubt about that, if there is one."""
    struck = _STRUCK.match(title) or _STRUCK.match(split_title(title).rest)
    word = marks.calling_off(title)
    if struck and (word or not re.match(r"\s*\w", struck["rest"])):
        return Status.LEFT_OUT, ""
    if struck:
        return Status.OPEN, (
            "Only the start of this task is struck out, so it is read as reworded and still to do. "
            "To leave it out, strike out all of it."
        )
    if word:
        return Status.LEFT_OUT, (
            f'The task is open but says "{word}", so it is left out. Reword it to have it done.'
        )
    if marks.says_done(title):
        return Status.OPEN, "The task says that it is done, but it is not ticked, so it will run."
    return Status.OPEN, ""
