"""Markdown as Slack's mrkdwn, or as plain text. Neither can mention anyone or disguise a link."""

import html
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

FENCE = "```"
# Marks that belong to a name, a glob or a product: `__init__`, `a/_b_.py`, `src/*.py` and `2*3`.
_NO_EMPHASIS = re.compile(
    r"__\w{1,60}?__(?!_)|(?<=[/.])_+(?=\w)|_+(?=\.\w)|(?<=/)\*\*(?=/)"
    r"|(?<=/)\*(?!\*)|\*(?=\.\w)|(?<=[^\W_])\*(?=\w)",
    re.ASCII,
)


def keep_names(parser: MarkdownIt) -> None:
    """Extend a parser so that it does not take a part of a name for emphasis, and drop it."""

    def literal(state: StateInline, silent: bool) -> bool:
        if not (found := _NO_EMPHASIS.match(state.src, state.pos, state.posMax)):
            return False
        state.pending += "" if silent else found[0]
        state.pos = found.end()
        return True

    parser.inline.ruler.before("emphasis", "names", literal)


_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.use(keep_names)


def escape(text: str) -> str:
    """Escape Slack's three control characters, which also disarms `<!channel>`."""
    return html.escape(text, quote=False)


def to_mrkdwn(markdown: str) -> str:
    return _MRKDWN.blocks(SyntaxTreeNode(_PARSER.parse(markdown)).children)


def to_plain(markdown: str) -> str:
    return _PLAIN.blocks(SyntaxTreeNode(_PARSER.parse(markdown)).children, "\n")


def split_mrkdwn(mrkdwn: str, limit: int) -> list[str]:
    """Split the text into parts of at most `limit` characters, with entities and code intact."""
    room = limit - 2 * len(f"\n{FENCE}")
    parts, part, in_code = [], "", False
    for line in mrkdwn.splitlines(keepends=True):
        for piece in _pieces(line, room):
            is_fence = piece.strip(" >\n") == FENCE
            closes = in_code and is_fence
            needed = 0 if closes else len(f"\n{FENCE}")
            if len(part) + len(piece) + needed > limit:
                parts.append(f"{part.rstrip()}\n{FENCE}" if in_code else part.rstrip())
                part = f"{FENCE}\n" if in_code else ""
            part += piece
            in_code ^= is_fence
    return [text for text in (*parts, part.rstrip()) if text]


def _pieces(line: str, limit: int) -> Iterable[str]:
    while len(line) > limit:
        whole = re.sub(r"&\w{0,4}$|<[^<>]*$", "", line[:limit]) or line[:limit]
        yield whole
        line = line[len(whole) :]
    yield line


class _Dialect(NamedTuple):
    escape: Callable[[str], str]
    forms: dict[str, str]  # by node type

    def blocks(self, nodes: Iterable[SyntaxTreeNode], separator: str = "\n\n") -> str:
        return separator.join(filter(None, map(self._block, nodes)))

    def _block(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "fence" | "code_block":
                return self._code(node.content.rstrip("\n"))
            case "table":
                rows = (row for group in node.children for row in group.children)
                cells = ([_PLAIN._inline(cell) for cell in row.children] for row in rows)
                return self._code("\n".join(map(" | ".join, cells)))
            case "bullet_list" | "ordered_list":
                return "\n".join(self._items(node))
            case "blockquote":
                return re.sub(r"(?m)^", "> ", self.blocks(node.children))
            case "heading":
                return self._form("strong", self.escape(_PLAIN._inline(node)))
            case "hr":
                return "———"
        return self._inline(node)

    def _items(self, node: SyntaxTreeNode) -> Iterable[str]:
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            bullet = f"{number}." if node.type == "ordered_list" else "•"
            yield f"{bullet} " + self.blocks(item.children, "\n").replace("\n", "\n    ")

    def _inline(self, node: SyntaxTreeNode) -> str:
        inner = "".join(map(self._inline, node.children))
        match node.type:
            case "text":
                return self.escape(node.content)
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                return self._form("code_inline", self.escape(node.content))
            case "link" | "image":
                address = self.escape(str(node.attrs.get("href") or node.attrs.get("src", "")))
                shown = self._form("link", address) if re.match("https?://", address) else address
                return shown if inner in ("", address) else f"{inner} ({shown})"
        return self._form(node.type, inner)

    def _code(self, text: str) -> str:
        # A zero-width space keeps backticks in the code from closing the block.
        return self._form("fence", self.escape(text).replace(FENCE, "`\u200b``"))

    def _form(self, kind: str, text: str) -> str:
        return self.forms.get(kind, "{}").format(text) if text else ""


_PLAIN = _Dialect(str, {})
_MRKDWN = _Dialect(
    escape,
    {
        "strong": "*{}*",
        "em": "_{}_",
        "s": "~{}~",
        "code_inline": "`{}`",
        "link": "<{}>",
        "fence": f"{FENCE}\n{{}}\n{FENCE}",
    },
)
