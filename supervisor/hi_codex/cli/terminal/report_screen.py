"""Fitting the report on one screen. What is least urgent gives way first."""

import itertools
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from hi_codex.status.report_text import Item, Section

_INDENT = "  "
_LEFT_OUT = "`hi-codex report | less` shows all"


def fitted(sections: list[Section], totals: str, console: Console) -> list[Text]:
    """Return the fullest layout that leaves a row for the prompt, or else the shortest."""
    room = console.height - 1
    for lines in _layouts(sections, console):
        lines += Text(totals, "dim").wrap(console, console.width)
        if sum(max(1, -(-line.cell_len // console.width)) for line in lines) <= room:
            break
    return lines


def _layouts(sections: list[Section], console: Console) -> Iterator[list[Text]]:
    """Yield the roomy layout, and then the compact one with fewer and fewer items."""
    shown = [min(len(section.items), console.height) for section in sections]

    def layout(question_rows: int, other_rows: int, *, roomy: bool = False) -> list[Text]:
        lines = []
        for section, count in zip(sections, shown, strict=True):
            lines.append(heading := Text(section.heading, "bold"))
            if hidden := len(section.items) - count:
                heading.append(f" · {hidden} not shown; {_LEFT_OUT}", "not bold dim")
            for item in section.items[:count]:
                rows = question_rows if item.is_question else other_rows
                lines += _item_lines(item, rows, console)
                if roomy or section.calls_for_action:  # it is never cut, so that it can be copied
                    lines.append(Text.assemble((f"{_INDENT}$ ", "dim"), (item.command, "cyan")))
            lines += [Text()] * roomy
        return lines

    yield layout(12, 4, roomy=True)
    questions = sum(item.is_question for section in sections for item in section.items)
    question_rows = max(1, console.height // 4 // max(1, questions))  # they share a quarter of it
    yield layout(question_rows, 1)
    for index in reversed(range(len(sections))):
        while shown[index] > (0 if index else 1):
            shown[index] -= 1
            yield layout(question_rows, 1)


def _item_lines(item: Item, detail_rows: int, console: Console) -> list[Text]:
    facts, title = Text(f" · {item.facts}", item.style), Text(item.title)
    title.truncate(max(20, console.width - len(_INDENT) - facts.cell_len), overflow="ellipsis")
    width = max(20, console.width - len(_INDENT))
    rows = list(itertools.chain(*(Text(text).wrap(console, width) for text in item.details)))
    if len(rows) > detail_rows:
        last = Text(" ".join(row.plain.strip() for row in rows[detail_rows - 1 :]))
        last.truncate(width, overflow="ellipsis")
        rows[detail_rows - 1 :] = [last]
    return [
        Text.assemble((f"{item.mark} ", item.style), title, facts),
        *(Text(_INDENT) + row for row in rows),
    ]
