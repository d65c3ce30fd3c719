"""Templates and Markdown as HTML, in which whatever a model or a command wrote stays text."""

import base64
import functools
import hashlib
import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from hi_codex.clock import now
from hi_codex.control import wording
from hi_codex.text import duration, inert, one_line, plural

# Both are inlined, so that the pages that come before a sign-in need no open route for them.
_STYLE, _SCRIPT = (
    (files("hi_codex.control") / "static" / name).read_text(encoding="utf-8")
    for name in ("style.css", "live.js")
)


def content_policy() -> str:
    style, script = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for text in (_STYLE, _SCRIPT)
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )


def page(template: str, status: HTTPStatus = HTTPStatus.OK, **values: object) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(template).render(values), status)


def compile_templates() -> None:
    """Ahead of the first request, which would otherwise spend most of its time on it."""
    for name in _environment().list_templates():
        _environment().get_template(name)


@functools.lru_cache(32)
def markdown(text: str) -> Markup:
    """No HTML and no image, and a link's address is always shown."""
    return Markup(_parser().render(inert(text)))


@functools.cache
def _parser() -> MarkdownIt:
    def link_open(_: Any, tokens: Sequence[Token], at: int, __: Any, env: dict[str, Any]) -> str:
        env["address"], env["bare"] = str(tokens[at].attrs["href"]), tokens[at].info == "auto"
        return ""

    def link_close(_: Any, __: Any, ___: int, ____: Any, env: dict[str, Any]) -> str:
        return "" if env["bare"] else f' <span class="dim">({escape(env["address"])})</span>'

    def heading(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
        level = min(6, int(tokens[at].tag[1]) + 2)  # below the page's own
        return f"<h{level}>" if tokens[at].nesting > 0 else f"</h{level}>"

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"]).disable("image")
    parser.add_render_rule("link_open", link_open)
    parser.add_render_rule("link_close", link_close)
    parser.add_render_rule("heading_open", heading)
    parser.add_render_rule("heading_close", heading)
    return parser


def code_spans(text: str) -> Markup:
    """Plain text, but for what is between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(inert(text)))))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hi_codex.control"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Escaping does nothing about marks that reverse the direction of what follows.
        finalize=lambda value: inert(value) if type(value) is str else value,
    )
    environment.filters |= {
        "ago": wording.ago,
        "code_spans": code_spans,
        "compact": wording.compact,
        "duration": duration,
        "from_now": lambda moment: duration(round((moment - now()).total_seconds())),
        "markdown": markdown,
        "one_line": one_line,
        "plural": plural,
        "project": lambda cwd: PurePath(cwd).name,
    }
    environment.globals |= {
        "STATE_STYLES": wording.STATE_STYLES,
        "style_of": wording.style_of,
        "style": Markup(_STYLE),
        "script": Markup(_SCRIPT),
    }
    return environment
