"""How a command or a check in a run's log ended."""

from hi_codex.codex.events import CommandFinished
from hi_codex.records.event_types import EventType
from hi_codex_notifiers import Notification


def has_failed(event: Notification) -> bool:
    """Tell whether it failed, as its summary counts: a search that found nothing did not."""
    code = event.data.get("exitCode")
    if event.type == EventType.CHECK_FINISHED:
        return bool(code != 0)
    if isinstance(failed := event.data.get("failed"), bool):
        return failed
    return CommandFinished("", event.title, code, event.message).failed  # an older release's log
