"""Source code as HTML, coloured by a few classes of token."""

import functools

from markupsafe import Markup, escape
from pygments import lexers, token
from pygments.lexer import Lexer
from pygments.util import ClassNotFound

# Some lexers take quadratic time on a long line, and the agent chooses the text.
_MOST_CHARACTERS, _LONGEST_LINE = 40_000, 1000
_CLASSES = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Tag: "name",
    token.Name.Decorator: "name",
    token.Generic.Heading: "name",
    token.Generic.Subheading: "name",
    token.Generic.Inserted: "good",
    token.Generic.Deleted: "bad",
}


@functools.lru_cache(256)
def lexer_for_language(name: str) -> Lexer | None:
    try:
        return lexers.get_lexer_by_name(name)
    except ClassNotFound:
        return None


@functools.lru_cache(256)
def lexer_for_file(path: str) -> Lexer | None:
    try:
        return lexers.get_lexer_for_filename(path)
    except ClassNotFound:
        return None


def highlighted(lines: list[str], lexer: Lexer | None) -> list[Markup]:
    """Return the lines as HTML. Each closes its own tags, although a token may span several."""
    text = "".join(f"{line}\n" for line in lines)
    plain = [escape(line) for line in lines]
    if not (lexer and 0 < len(text) <= _MOST_CHARACTERS) or max(map(len, lines)) > _LONGEST_LINE:
        return plain
    tokens = list(lexer.get_tokens_unprocessed(text))
    if "".join(value for _, _, value in tokens) != text:  # a reviewer must see every character
        return plain
    html = [""]
    for _, kind, value in tokens:
        name = next((name for parent, name in _CLASSES.items() if kind in parent), "")
        for number, part in enumerate(value.split("\n")):
            html += [""] if number else []
            safe = str(escape(part))
            html[-1] += f'<span class="{name}">{safe}</span>' if name and part else safe
    return [Markup(line) for line in html[:-1]]
