"""A run as one Slack message, and an event as a reply under it."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import msgspec

from hi_codex.clock import local_time
from hi_codex.control.catalog import Row
from hi_codex.control.wording import compact, style_of
from hi_codex.recap.markdown import plain
from hi_codex.recap.redaction import Mask
from hi_codex.run.client import Verb
from hi_codex.run.data.record import ENDED, RETRYABLE, State
from hi_codex.text import duration, plural
from hi_codex_notifiers import Notification
from hi_codex_notifiers.block_kit import Block, message_for
from hi_codex_notifiers.markdown import escape
from hi_codex_notifiers.notification import masked

# Tells our buttons from a webhook's links, whose clicks also reach the app.
BUTTON_PREFIX = "hi-codex:"

Message = dict[str, Any]


def card(row: Row, mask: Mask, base_url: str, *, steerable: bool) -> Message:
    """Nothing in it changes with each step, so that a busy run costs few updates."""
    lines = [plain(row.note)] if row.state in (*ENDED, *RETRYABLE) else []
    if row.resume_at:
        lines.append(f"Again at {local_time(row.resume_at.timestamp())}.")
    style = style_of(row.state, row.outcome)
    title = f"{style.emoji} {style.label}: {row.goal}"
    message = _message(Notification(row.id, "", "", title, "\n".join(lines), {}), mask)
    facts = [PurePath(row.cwd).name, plural(row.turns, "turn")]
    if row.state in ENDED:
        facts += [f"{plural(row.files_changed, 'file')} changed", duration(row.active_seconds)]
        facts.append(f"{compact(row.tokens)} tokens")
    footer = f"{escape(mask(' · '.join(facts)))} · <{base_url}/runs/{row.id}|{row.id}>"
    if steerable and row.actions:
        buttons = [_button(verb, row) for verb in row.actions]
        message["blocks"].append({"type": "actions", "elements": buttons})
        footer += " · Reply in the thread to send Codex a message."
    message["blocks"].append(_context(footer))
    return message


def reply(event: Notification, mask: Mask, mentions: Sequence[str]) -> Message:
    """Slack tells nobody of an edit or of a reply in a thread, unless it names them."""
    if event.type.startswith("run."):  # the card above already has the goal
        event = msgspec.structs.replace(event, title=event.title.partition(": ")[0])
    message = _message(msgspec.structs.replace(event, actions=[], data={}), mask)
    if names := " ".join(f"<@{escape(user)}>" for user in mentions):
        message["blocks"].append({"type": "section", "text": {"type": "mrkdwn", "text": names}})
    return message


def _message(notification: Notification, mask: Mask) -> Message:
    message = message_for(masked(notification, mask))
    message["blocks"] = [block for block in message["blocks"] if block["type"] != "context"]
    return message


def _context(mrkdwn: str) -> Block:
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": mrkdwn, "verbatim": True}]}


def _button(verb: Verb, row: Row) -> Block:
    button = {
        "type": "button",
        "action_id": f"{BUTTON_PREFIX}{verb}",
        "text": {"type": "plain_text", "text": verb.title()},
        "value": row.id,
    }
    if verb is Verb.ABORT:
        button["style"] = "danger"
    elif verb is Verb.RETRY and row.state is State.WAITING:
        button["style"] = "primary"
    return button
