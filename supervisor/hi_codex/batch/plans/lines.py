"""The lines of a Markdown plan: which are headings, which have a box, and which are only quoted.

A CommonMark parser is not used, because it would drop tasks that people expect to count: those
with a `•` or a letter for a bullet, those indented by a tab, and those just below an HTML tag.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator

import msgspec

from hi_codex.batch.plans.draft import PlanError
from hi_codex.batch.plans.marks import STATUS_WORD
from hi_codex.text import inert

BULLET = r"(?:[-*+•◦▪‣·–—]|(?P<number>\d{1,9}(?:\.\d+)*)[.)、]?|[A-Za-z][.)])"
# `[P]` marks a parallel task and `[1]` a footnote. Only a bullet makes a box of a rare mark.
_MARK = rf"\s*|\s?(?:[xX✓✔✅√~/>!?-]|(?(bullet)(?:[^\s\dP\]]|{STATUS_WORD})|(?!)))\ufe0f?\s?"
_ITEM = re.compile(
    rf"(?P<bullet>{BULLET}\s*)?(?P<box>\\?[\[［](?P<mark>{_MARK})\\?[\]］](?![(\[])|[☐☑☒])"
    r"(?P<optional>\\?\*(?=\s))?\s*(?P<title>.*)"
)
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_FENCE = re.compile(rf"(?:{BULLET}\s+)?(?P<fence>`{{3,}}(?=[^`]*$)|~{{3,}})\s*(?P<language>\w*)")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")


class Item(msgspec.Struct, frozen=True):
    """A list item or a heading with a box."""

    title: str
    box: str  # as it is written
    mark: str
    number: str | None  # in a numbered list
    optional: bool  # by Kiro's star


class Heading(msgspec.Struct, frozen=True):
    level: int
    title: str
    item: Item | None


class Line(msgspec.Struct, frozen=True):
    number: int
    start: int  # its offset in the plan
    raw: str  # with any control characters, which `text` lacks
    text: str
    indent: int
    fenced: bool = False
    heading: Heading | None = None
    item: Item | None = None


def lines_of(text: str) -> Iterator[Line]:
    """Every line but those of HTML comments, in which people put tasks aside."""
    fence, comment, opened, closing_indent = "", False, 0, 0
    depth, may_nest = 0, False  # people quote Markdown with code blocks in it, in equal fences
    for number, found in enumerate(_LINE.finditer(text), 1):
        line = inert(found[1])
        bare, wide = line.strip(), line.expandtabs(4)
        indent = len(wide) - len(wide.lstrip())
        place = number, found.start(), found[1]
        if fence:
            if bare.startswith(fence) and indent < closing_indent:
                depth += may_nest if bare.strip(fence[0]) else -1
                fence = fence if depth else ""
            yield Line(*place, line, indent, fenced=True)
        elif comment or bare.startswith("<!--"):
            opened = opened if comment else number
            comment = "-->" not in bare
        elif opening := _FENCE.match(bare):
            fence, opened, depth = opening["fence"], number, 1
            may_nest = opening["language"].lower() in ("md", "markdown")
            closing_indent = indent + opening.start("fence") + 4
            yield Line(*place, line, indent, fenced=True)
        else:
            heading = _heading(bare) if indent < 4 else None
            yield Line(*place, line.rstrip(), indent, heading=heading, item=_item(bare))
    if fence or comment:
        what, end = ("code block", fence) if fence else ("comment", "-->")
        raise PlanError(
            opened, f"This {what} is never closed, so it hides all that follows. End it with {end}."
        )


def text_of(lines: Iterable[Line]) -> str:
    return textwrap.dedent("\n".join(line.text for line in lines)).strip()


def under(title: re.Pattern[str], lines: list[Line]) -> Iterator[tuple[Line, bool]]:
    """Each line, and whether it is in a section with such a title. Any heading ends that."""
    inside = False
    for line in lines:
        if line.heading:
            inside = bool(title.match(line.heading.title))
        yield line, inside


def _heading(bare: str) -> Heading | None:
    if not (found := _HEADING.match(bare)):
        return None
    item = _item(found[2])
    return Heading(len(found[1]), item.title if item else found[2], item)


def _item(bare: str) -> Item | None:
    if not (found := _ITEM.match(bare)):
        return None
    mark = found["box"] if found["mark"] is None else found["mark"].replace("\ufe0f", "").strip()
    return Item(found["title"], found["box"], mark, found["number"], bool(found["optional"]))
