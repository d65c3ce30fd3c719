"""Templates as HTML, in which whatever a model or a command wrote stays text."""

import base64
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from http import HTTPStatus
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from hi_codex.clock import now
from hi_codex.control import wording
from hi_codex.control.pages.markdown import code_spans, inline_markdown, markdown
from hi_codex.control.steering import fingerprint
from hi_codex.status.wording import title_of, window_text
from hi_codex.text import cut_middle, duration, inert, one_line, plural

# What all pages of one run or batch show: `frame`, the template around them, `base`, their path,
# `doubts`, the `decisions` to offer, how many `turns` there are, and whether it is `at_work`.
Frame = Callable[[Request], AbstractContextManager[dict[str, Any]]]

# Both are inlined, so that the pages that come before a sign-in need no open route for them.
_STYLE, _SCRIPT = (
    (files("hi_codex.control.pages") / "static" / name).read_text(encoding="utf-8")
    for name in ("style.css", "page.js")
)


# What would hide in a line, or reorder it. A reviewer must see that it is there.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)


def visible(text: str) -> str:
    return _INVISIBLE.sub(
        lambda found: "␍" if found[0] == "\r" else f"⟨U+{ord(found[0]):04X}⟩", text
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
    """Render a page with a fresh `once` id, by which a form that is sent twice acts once."""
    values["once"] = os.urandom(8).hex()
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


def compile_templates() -> None:
    """Compile the templates now, so that the first request does not wait for it."""
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hi_codex.control.pages"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # Escaping does nothing about marks that reverse the direction of what follows.
    finalize=lambda value: inert(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {
    "ago": wording.ago,
    "code_spans": code_spans,
    "compact": wording.compact,
    "cut_middle": cut_middle,
    "duration": duration,
    "from_now": lambda moment: duration(round((moment - now()).total_seconds())),
    "fingerprint": fingerprint,
    "from_epoch": lambda seconds: datetime.fromtimestamp(seconds, UTC),
    "grouped": "{:,}".format,
    "inline_markdown": inline_markdown,
    "markdown": markdown,
    "one_line": one_line,
    "plural": plural,
    "title_of": title_of,
    "window_text": window_text,
}
_TEMPLATES.globals |= {
    "STATE_STYLES": wording.STATE_STYLES,
    "TASK_STYLES": wording.TASK_STYLES,
    "visible": visible,
    "style_of": wording.style_of,
    "style": Markup(_STYLE),
    "script": Markup(_SCRIPT),
}
