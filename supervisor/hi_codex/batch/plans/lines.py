"""The lines of a Markdown plan: which are headings, which have a box, and which are only quoted.

A CommonMark parser is not used, because it would drop tasks that people expect to count: those
with a `•` or a letter for a bullet, those indented by a tab, and those just below an HTML tag.
"""

import re
from collections.abc import Iterator

import msgspec

BULLET = r"(?:[-*+•◦▪‣·–—]|(?P<number>\d{1,9})(?:\.\d+)*[.)、]?|[A-Za-z][.)])"
_ITEM = re.compile(
    rf"(?:{BULLET}\s*)?"
    r"(?:[\[［](?P<mark>\s*|\s?[xX✓✔✅√~/>!?-]\ufe0f?\s?)[\]］](?![(\[])|(?P<box>[☐☑☒]))"
    r"\s*(?P<title>.*)"
)
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_FENCE = re.compile(rf"(?:{BULLET}\s+)?(?P<fence>`{{3,}}(?=[^`]*$)|~{{3,}})")


class PlanError(Exception):
    """What is wrong with a plan, before the file's name is added."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Heading(msgspec.Struct, frozen=True):
    level: int
    title: str


class Item(msgspec.Struct, frozen=True):
    """A list item with a box."""

    title: str
    ticked: bool
    number: str | None  # in a numbered list


class Line(msgspec.Struct, frozen=True):
    number: int
    text: str
    indent: int
    fenced: bool = False
    heading: Heading | None = None
    item: Item | None = None


def lines_of(text: str) -> Iterator[Line]:
    """Every line but those of HTML comments, in which people put tasks aside."""
    fence, comment, opened, closing_indent = "", False, 0, 0
    for number, line in enumerate(text.split("\n"), 1):
        bare, wide = line.strip(), line.expandtabs(4)
        indent = len(wide) - len(wide.lstrip())
        if fence:
            if bare.startswith(fence) and not bare.strip(fence[0]) and indent < closing_indent:
                fence = ""
            yield Line(number, line, indent, fenced=True)
        elif comment or bare.startswith("<!--"):
            opened = opened if comment else number
            comment = "-->" not in bare
        elif found := _FENCE.match(bare):
            fence, opened = found["fence"], number
            closing_indent = indent + found.start("fence") + 4
            yield Line(number, line, indent, fenced=True)
        else:
            heading = _heading(bare) if indent < 4 else None
            yield Line(number, line.rstrip(), indent, heading=heading, item=_item(bare))
    if fence or comment:
        what, end = ("code block", fence) if fence else ("comment", "-->")
        raise PlanError(
            opened, f"This {what} is never closed, so it hides all that follows. End it with {end}."
        )


def _heading(bare: str) -> Heading | None:
    found = _HEADING.match(bare)
    return Heading(len(found[1]), found[2]) if found else None


def _item(bare: str) -> Item | None:
    if not (found := _ITEM.match(bare)):
        return None
    ticked = bool((found["mark"] or found["box"] or "").strip().strip("☐"))
    return Item(found["title"], ticked, found["number"])
