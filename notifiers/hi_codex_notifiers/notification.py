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
    """Exactly the body of a webhook."""

    id: str
    type: str
    time: str  # ISO 8601, UTC
    title: str
    message: str
    run: dict[str, Any]  # as in run.json; empty for a session that hi-codex did not supervise
    actions: list[Action] = []
    data: dict[str, Any] = {}


def masked(notification: Notification, mask: Callable[[str], str]) -> Notification:
    """A copy that can be encoded, with every string masked."""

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
    """The passing notices that are followed by another of the same run."""
    newest = {str(one.run.get("id")): one.id for one in notifications}
    return {
        one.id
        for one in notifications
        if one.type in PASSING_TYPES and "id" in one.run and one.id != newest[str(one.run["id"])]
    }


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def headline(notification: Notification, limit: int) -> str:
    """The title on one line, and never empty."""
    return shortened(" ".join(notification.title.split()) or notification.type, limit)


def excerpt(text: str, notification: Notification, limit: int) -> str:
    """The start of `text`, with where the rest is and the command that answers the notice."""
    command, start = notification.data.get("command", ""), shortened(text, limit)
    if start != text and (run_id := notification.run.get("id")):
        start += f"\n\nThis was cut short. `hi-codex show {run_id}` has the whole."
    return start if command in start else f"{start}\n\nTo answer: {command}"
