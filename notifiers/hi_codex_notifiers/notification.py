"""The payload that every channel is given."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

# These tell of a state that the run will leave, so its next notice makes them stale.
PASSING_TYPES = frozenset({"run.waiting", "run.retrying", "run.limited"})


class Action(msgspec.Struct):
    id: str
    label: str
    url: str


class Notification(msgspec.Struct):
    """This is exactly the body that a webhook receives."""

    id: str
    type: str
    time: str  # ISO 8601, UTC
    title: str
    message: str
    run: dict[str, Any]  # as in run.json; empty for a session that hi-codex did not supervise
    actions: list[Action] = []
    data: dict[str, Any] = {}


def masked(notification: Notification, mask: Callable[[str], str]) -> Notification:
    """Return a copy in which every string is masked and every value can be encoded as JSON."""

    def clean(value: Any) -> Any:
        match value:
            case str():
                return mask(value.encode(errors="replace").decode())
            case dict():
                return {clean(name): clean(member) for name, member in value.items()}
            case list() | tuple():
                return [clean(member) for member in value]
        return value

    fields = msgspec.to_builtins(notification, str_keys=True, enc_hook=str)
    return msgspec.convert({name: clean(value) for name, value in fields.items()}, Notification)


def stale_ids(notifications: Sequence[Notification]) -> set[str]:
    """Find the notices of a temporary state that a later notice of the same run replaces."""
    newest = {str(one.run.get("id")): one.id for one in notifications}
    return {
        one.id
        for one in notifications
        if one.type in PASSING_TYPES and "id" in one.run and one.id != newest[str(one.run["id"])]
    }


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def headline(notification: Notification, limit: int) -> str:
    """Return the title on one line, or the notification's type if it has no title."""
    return shortened(" ".join(notification.title.split()) or notification.type, limit)


def excerpt(text: str, notification: Notification, limit: int) -> str:
    """Return the start of `text`, say where the rest is, and add the command that answers it."""
    command, start = notification.data.get("command", ""), shortened(text, limit)
    if start != text and (run_id := notification.run.get("id")):
        start += f"\n\nThis was cut short. `hi-codex show {run_id}` has the whole."
    return start if command in start else f"{start}\n\nTo answer: {command}"
