"""A run as one Slack message, and an event as a reply under it."""

from collections.abc import Sequence
from pathlib import PurePath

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
from hi_codex_notifiers.block_kit import Block, Message, message_for
from hi_codex_notifiers.markdown import escape
from hi_codex_notifiers.notification import masked

# Tells our buttons from a webhook's links, whose clicks also reach the app.
BUTTON_PREFIX = "hi-codex:"


def card(row: Row, mask: Mask, base_url: str, *, steerable: bool) -> Message:
    """Nothing in it changes with each step, so that a busy run costs few updates."""
    lines = [plain(row.note)] if row.state in (*ENDED, *RETRYABLE) else []
    if row.resume_at:
        lines.append(f"Again at {local_time(row.resume_at.timestamp())}.")
    style = style_of(row.state, row.outcome)
    title = f"{style.emoji} {style.label}: {row.goal}"
    notification = Notification(row.id, "", "", title, "\n".join(lines), {})
    facts = [PurePath(row.cwd).name, plural(row.turns, "turn")]
    if row.state in ENDED:
        facts += [f"{plural(row.files_changed, 'file')} changed", duration(row.active_seconds)]
        facts.append(f"{compact(row.tokens)} tokens")
    footer = f"{escape(mask(' · '.join(facts)))} · <{base_url}/runs/{row.id}|{row.id}>"
    blocks: list[Block] = []
    if steerable and row.actions:
        buttons = [_button(verb, row) for verb in row.actions]
        blocks.append({"type": "actions", "elements": buttons})
        footer += " · Reply in the thread to send Codex a message."
    return message_for(masked(notification, mask), [*blocks, _context(footer)])


def reply(event: Notification, mask: Mask, mentions: Sequence[str]) -> Message:
    """Slack tells nobody of an edit or of a reply in a thread, unless it names them."""
    if event.type.startswith("run."):  # the card above already has the goal
        event = msgspec.structs.replace(event, title=event.title.partition(": ")[0])
    event = msgspec.structs.replace(event, data={})
    names = " ".join(f"<@{escape(user)}>" for user in mentions)
    footer = [{"type": "section", "text": {"type": "mrkdwn", "text": names}}] if names else []
    return message_for(masked(event, mask), footer)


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
