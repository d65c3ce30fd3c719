"""A model's Markdown as HTML. Its own HTML stays text, and it gets no image and no live link."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markdown_it.utils import EnvType
from markupsafe import Markup, escape

from hi_codex.control.pages.highlighting import highlighted, lexer_for_language
from hi_codex.text import inert, line_with_end
from hi_codex_notifiers.markdown import keep_names

_TASK = re.compile(r"\[([ xX])\] ")
_ALERT = re.compile(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]", re.IGNORECASE)
# CommonMark wants a space beside bold text that ends in punctuation, and Chinese has no spaces.
_BOLD_IN_CHINESE = re.compile(r"\*\*([^*]*[\u3000-\u9fff\uff00-\uffef][^*]*)\*\*")
_UNBROKEN = re.compile(r"[^\s\u3000-\u9fff\uff00-\uffef]+")  # Chinese can break anywhere
# The characters that fit across a table on a phone and in a column of a desktop.
_NARROW, _WIDE, _CELL_EDGES = 32, 56, 2
_ENDING_CHARACTERS, _ENDING_LINES = 400, 6


@functools.lru_cache(32)
def markdown(text: str, *, quoting: bool = False) -> Markup:
    """Render Markdown. With `quoting`, a `text` fence is shown as a quoted reply."""
    return Markup(_parser().render(inert(text), {"quoting": quoting}))


@functools.lru_cache(256)
def inline_markdown(text: str) -> Markup:
    """Render one line of a list, which has no room for the addresses of links."""
    return Markup(_parser().renderInline(inert(text), {"brief": True}))


@functools.lru_cache(256)
def ending(text: str) -> str:
    """Return a short text as it is, and of a long one the last blocks, where a question stands."""
    lines = re.split(r"\r\n?|\n", text)
    starts = [one.map[0] for one in _parser().parse(text) if one.map and not one.level] or [0]
    for start in starts:
        shown = [line for line in lines[start:] if line.strip()]
        if len(shown) <= _ENDING_LINES and sum(map(len, shown)) <= _ENDING_CHARACTERS:
            return "\n".join(lines[start:]) if start > starts[0] else text
    return line_with_end(" ".join(lines[starts[-1] :]).strip("`~"), _ENDING_CHARACTERS)


def code_spans(text: str) -> Markup:
    """Render plain text, in which only what is between backticks is marked up."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(inert(text)))))


class _Parser(MarkdownIt):
    """A parser that leaves any address as written, because addresses are only shown."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@functools.cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "breaks": True}, renderer_cls=_Renderer)
    parser.enable(["table", "strikethrough"]).use(keep_names)
    parser.core.ruler.after("block", "github_marks", _mark_tasks_and_alerts)
    parser.core.ruler.push("table_labels", _label_cells)
    return parser


def _mark_tasks_and_alerts(state: StateCore) -> None:
    for outer, inline in zip(state.tokens, state.tokens[2:], strict=False):
        if outer.type == "list_item_open" and (task := _TASK.match(inline.content)):
            outer.attrSet("class", "task" if task[1] == " " else "task done")
            inline.content = inline.content[task.end() :]
        elif outer.type == "blockquote_open" and (alert := _ALERT.match(inline.content)):
            inline.content = f"**{alert[1].title()}**{inline.content[alert.end() :]}"


def _label_cells(state: StateCore) -> None:
    """Where a table's words do not fit side by side, each row becomes a list of named cells."""
    table, labels, widths, column = None, list[str](), list[int](), 0
    for token, following in itertools.pairwise(state.tokens):
        if style := token.attrs.pop("style", None):  # the content policy forbids inline styles
            token.attrSet("class", str(style).partition(":")[2])
        match token.type:
            case "table_open":
                table, labels, widths, column = token, [], [], 0
            case "th_open":
                labels.append(_text_of(following))
                widths.append(_width_of(following))
            case "td_open":
                token.attrSet("data-label", labels[column][:80])
                widths[column] = max(widths[column], _width_of(following))
                column = (column + 1) % len(labels)
            case "tbody_close" if table and sum(widths) > _NARROW:
                table.attrSet("class", "wider" if sum(widths) > _WIDE else "wide")


def _text_of(cell: Token) -> str:
    """Return what a cell shows, which includes the addresses of its links."""
    children = cell.children or ()
    return "".join(
        f" {one.attrs['href']} " if "href" in one.attrs else one.content for one in children
    )


def _width_of(cell: Token) -> int:
    """Return the least width of a cell in which no word is broken."""
    return max(map(len, _UNBROKEN.findall(_text_of(cell))), default=1) + _CELL_EDGES


class _Renderer(RendererHTML):
    """markdown-it renders each token with the method that is named after its type."""

    def link_open(self, tokens: Sequence[Token], at: int, _: Any, env: EnvType) -> str:
        env["address"] = "" if tokens[at].info == "auto" else str(tokens[at].attrs["href"])
        return ""

    def link_close(self, tokens: Sequence[Token], at: int, _: Any, env: EnvType) -> str:
        return _address(env["address"], env)

    def image(self, tokens: Sequence[Token], at: int, _: Any, env: EnvType) -> str:
        name = escape(tokens[at].content or "Image")
        return f"{name}{_address(str(tokens[at].attrs['src']), env)}"

    def heading_open(self, tokens: Sequence[Token], at: int, _: Any, env: EnvType) -> str:
        level = min(6, int(tokens[at].tag[1]) + 2)  # below the page's own
        return f"<h{level}>" if tokens[at].nesting > 0 else f"</h{level}>"

    heading_close = heading_open

    def fence(self, tokens: Sequence[Token], at: int, _: Any, env: EnvType) -> str:
        language, code = tokens[at].info.strip().partition(" ")[0], tokens[at].content
        if language == "text" and env.get("quoting"):
            return f"<blockquote>{markdown(code)}</blockquote>"
        lines = highlighted(code.removesuffix("\n").split("\n"), lexer_for_language(language))
        return "<pre><code>" + "\n".join(lines) + "</code></pre>"

    def text(self, tokens: Sequence[Token], at: int, _: Any, env: EnvType) -> str:
        text = str(escape(inert(tokens[at].content)))  # an entity can spell any character
        return _BOLD_IN_CHINESE.sub(r"<strong>\1</strong>", text)


def _address(address: str, env: EnvType) -> str:
    shown = address and not env.get("brief")
    return f' <span class="dim">({escape(inert(address))})</span>' if shown else ""
