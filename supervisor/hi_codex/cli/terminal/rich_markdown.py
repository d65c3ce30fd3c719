"""Markdown for a terminal, with none of its text lost."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.table import Table

from hi_codex_notifiers.markdown import keep_names


class _FoldingTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "table_open": _FoldingTable,
    }


def rendered(text: str) -> RenderableType:
    markdown = _Markdown("", hyperlinks=False)  # a link shows where it leads
    # Rich's own parser would drop whatever looks like HTML, such as `Vec<T>`.
    markdown.parsed = MarkdownIt("js-default").use(keep_names).parse(text)
    return markdown
