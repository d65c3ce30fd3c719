"""Templates as HTML, in which whatever a model or a command wrote stays text."""

import base64
import hashlib
import os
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

from hi_codex import text as plain_text
from hi_codex.clock import now
from hi_codex.control import wording
from hi_codex.control.pages.markdown import code_spans, ending, inline_markdown, markdown
from hi_codex.control.wire import fingerprint
from hi_codex.status import approvals, styles
from hi_codex.status.actions import ACTIONS
from hi_codex.status.cost import cost_of
from hi_codex.status.disposal import disposal_of
from hi_codex.status.projects import plan_name
from hi_codex.status.status import status_of
from hi_codex.status.usage import current_windows
from hi_codex.status.wording import pull_request_state, tally, title_of, window_text
from hi_codex.text import cut_middle, duration, inert, one_line, plural, printable

# What all pages of one run or batch show: `frame`, the template around them, `base`, their path,
# `doubts`, its `job_status`, how many `turns` there are, and whether it is `at_work`.
Frame = Callable[[Request], AbstractContextManager[dict[str, Any]]]

# Both are inlined, so that the pages that come before a sign-in need no open route for them.
_STYLE, _SCRIPT = (
    (files("hi_codex.control.pages") / "static" / name).read_text(encoding="utf-8")
    for name in ("style.css", "page.js")
)


def visible(text: str) -> str:
    """Spell out the characters that `hi_codex.text.visible` does, in the notation of a page."""
    if plain_text.visible(text := printable(text)) == text:
        return text
    hidden = (one for one in set(text) if plain_text.visible(one) != one)
    return text.translate({ord(one): f"⟨U+{ord(one):04X}⟩" for one in hidden} | {ord("\r"): "␍"})


def path_html(path: str) -> Markup:
    """Show a path so that a narrow screen breaks it between folders, where it can."""
    return Markup("/<wbr>").join(visible(path).split("/"))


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
    "current": lambda windows: current_windows(windows, now().timestamp()),
    "cut_middle": cut_middle,
    "duration": duration,
    "ending": ending,
    "from_now": lambda moment: duration(round((moment - now()).total_seconds())),
    "fingerprint": fingerprint,
    "from_epoch": lambda seconds: datetime.fromtimestamp(seconds, UTC),
    "grouped": "{:,}".format,
    "inline_markdown": inline_markdown,
    "line_with_end": plain_text.line_with_end,
    "markdown": markdown,
    "one_line": one_line,
    "path": path_html,
    "plan_name": plan_name,
    "plural": plural,
    "printable": printable,
    "tally": tally,
    "title_of": title_of,
    "pull_request_state": pull_request_state,
    "window_text": window_text,
}
_TEMPLATES.globals |= {
    "ACTIONS": ACTIONS,
    "OUTCOME_STYLES": styles.OUTCOME_STYLES,
    "STATE_STYLES": styles.STATE_STYLES,
    "TASK_STYLES": styles.TASK_STYLES,
    "DECISION_LABELS": approvals.LABELS,
    "cost_of": cost_of,
    "decisions_for": approvals.decisions_for,
    "disposal_of": disposal_of,
    "status_of": status_of,
    "visible": visible,
    "style_of": styles.style_of,
    "style": Markup(_STYLE),
    "script": Markup(_SCRIPT),
}
