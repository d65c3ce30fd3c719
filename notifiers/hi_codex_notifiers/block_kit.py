"""A notification as a Slack message, within Block Kit's limits."""

import json
import re
from collections.abc import Sequence
from typing import Any

from hi_codex_notifiers.markdown import escape, split_mrkdwn, to_mrkdwn
from hi_codex_notifiers.notification import Action, Notification, excerpt, headline, shortened

MAX_HEADER = 150
MAX_SECTION = 3000
MAX_LABEL = 75
MAX_BUTTONS = 25
MAX_CONTEXT = 500
MAX_MESSAGE = 10_000  # of Markdown
# Slack refuses blocks of more than about 13,000 characters in all. It does not document how it
# counts them, so we count their whole JSON.
MAX_BLOCKS = 12_000
_MAX_ALL_BUTTONS = 6000
_TEXT_PART = 1000  # three parts and a footer fit the 4,000 characters that `chat.update` takes
_BROADCAST = re.compile(r"@(?=channel|everyone|here)")

Block = dict[str, Any]
Message = dict[str, Any]


def message_for(notification: Notification, footer: Sequence[Block] | None = None) -> Message:
    """Build the Slack message. `footer` replaces the notification's buttons and context."""
    title = headline(notification, MAX_HEADER)
    header = {"type": "header", "text": plain_text(title, MAX_HEADER)}
    footer = _footer(notification) if footer is None else footer
    sections = _sections(notification, MAX_BLOCKS - _size([header, *footer]))
    blocks = [header, *sections, *footer]
    # A preview would fetch whatever address the model wrote.
    unfurl = {"unfurl_links": False, "unfurl_media": False}
    return {"text": _push_text(title, notification), "blocks": blocks, **unfurl}


def _push_text(title: str, notification: Notification) -> str:
    """Return all that a locked phone shows, which must include any question."""
    match notification.data.get("question"):
        case {"text": str(asked)}:
            asked = _BROADCAST.sub("@\u200b", shortened(" ".join(asked.split()), MAX_CONTEXT))
            return escape(f"{title}\n{asked}")
    return escape(title)


def without_blocks(message: Message) -> Message:
    """Reduce a message whose blocks Slack refused to text: its start, its end and its links."""
    body, footer = [], []
    for block in message["blocks"]:
        if "text" in block:
            body.append(block["text"]["text"])
        for element in block.get("elements", []):
            if "url" in element:
                footer.append(f"{element['text']['text']}: {escape(element['url'])}")
            elif block["type"] == "context":
                footer.append(element["text"])
    parts = split_mrkdwn("\n".join(body), _TEXT_PART)
    if len(parts) > 3:
        parts[2:-1] = ["…"]
    # Text has no `verbatim`, so a zero-width space keeps a bare @channel from being a mention.
    text = _BROADCAST.sub("@\u200b", "\n".join([*parts, *footer]))
    return {key: value for key, value in message.items() if key != "blocks"} | {"text": text}


def _sections(notification: Notification, room: int) -> list[Block]:
    """Render as much of the message as fits. Escaping can make it several times as long."""
    limit = min(len(notification.message) + 1, MAX_MESSAGE)
    while limit > 0:
        mrkdwn = to_mrkdwn(excerpt(notification.message, notification, limit))
        parts = split_mrkdwn(mrkdwn, MAX_SECTION)
        sections = [{"type": "section", "text": mrkdwn_text(part)} for part in parts]
        if (size := _size(sections)) <= room:
            return sections
        limit = int(limit * min(room / size, 0.9))
    return []


def _footer(notification: Notification) -> list[Block]:
    buttons = [_button(action) for action in notification.actions[:MAX_BUTTONS]]
    while _size(buttons) > _MAX_ALL_BUTTONS:
        buttons.pop()
    facts = (notification.type, notification.run.get("id"), notification.run.get("cwd"))
    text = " · ".join(str(fact) for fact in facts if fact)
    context = {"type": "context", "elements": [plain_text(text, MAX_CONTEXT)]}
    return [{"type": "actions", "elements": buttons}, context] if buttons else [context]


def _size(blocks: Sequence[Block]) -> int:
    return len(json.dumps(blocks, ensure_ascii=False))


def _button(action: Action) -> Block:
    label = plain_text(action.label, MAX_LABEL)
    return {"type": "button", "action_id": action.id, "text": label, "url": action.url}


def plain_text(text: str, limit: int) -> Block:
    fitted = re.sub(r"&\w*…$", "…", shortened(escape(text), limit))
    return {"type": "plain_text", "text": fitted, "emoji": False}


def mrkdwn_text(mrkdwn: str) -> Block:
    # Without `verbatim`, Slack turns a bare @channel into a mention.
    return {"type": "mrkdwn", "text": mrkdwn, "verbatim": True}
