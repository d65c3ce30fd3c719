"""A request for approval and its decision, in words."""

import re

from hi_codex.recap.markdown import code, plain, verbatim
from hi_codex.records.approvals import Approval, Decision

_UNUSUAL = r"[^\t\n -~]"
# These count as printable, and show nothing: fillers, joiners and variation selectors.
_BLANK = r"[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"

LABELS = {
    Decision.ONCE: "Run it once",
    Decision.NETWORK: "Allow network for this run",
    Decision.DENY: "Deny",
}
_DONE = {
    Decision.ONCE: "approved",
    Decision.NETWORK: "allowed network for the rest of the run, for",
    Decision.DENY: "denied",
}


def spelled_out(text: str) -> str:
    """Make every hidden character visible, apart from tabs and the ends of lines."""
    return re.sub(_UNUSUAL, lambda found: _spelled(found[0]), text)


def _spelled(character: str) -> str:
    is_hidden = not character.isprintable() or re.match(_BLANK, character)
    return ascii(character)[1:-1] if is_hidden else character


def decisions_for(approval: Approval) -> list[Decision]:
    return [one for one in Decision if approval.command or one is not Decision.ONCE]


def heading_of(approval: Approval) -> str:
    lines = approval.command.count("\n") + 1
    subject = "this" if lines == 1 else f"these {lines:,} lines"
    return f"Codex asks to run {subject} outside its sandbox, in {approval.folder}:"


def notes_on(approval: Approval) -> list[str]:
    reason = [f"Its reason: {' '.join(approval.reason.split())}"] if approval.reason else []
    return [*reason, *approval.cautions]


def request_lines(approval: Approval, *, as_markdown: bool = False) -> list[str]:
    if not approval.command:
        return []
    if as_markdown:
        heading, notes = plain(heading_of(approval)), map(plain, notes_on(approval))
        return [heading, verbatim(approval.command), *notes]
    command = (f"    {line}" for line in approval.command.split("\n"))
    return [heading_of(approval), *command, *notes_on(approval)]


def decision_line(approval: Approval) -> str:
    assert approval.decision
    subject = code(approval.command) if approval.command else "Codex's request"
    comment = f" The reason: {approval.comment}" if approval.comment else ""
    return f"{approval.by} {_DONE[approval.decision]} {subject}.{comment}"
