"""Which of the account's usage windows still hold."""

from collections.abc import Iterable

from hi_codex.codex.events import UsageWindow


def current_windows(windows: Iterable[UsageWindow], now: float) -> list[UsageWindow]:
    """Leave out the windows that have reset since they were reported."""
    return [one for one in windows if not 0 < (one.resets_at or 0) < now]
