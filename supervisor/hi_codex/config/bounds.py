"""Which changes to a setting loosen a bound on the agent."""

from collections.abc import Callable
from typing import Any, Literal

# A key declares one of these as `about(…, loosened_if=…)`.
Loosening = Literal["raised", "raised or unset", "lowered", "shortened", "changed"]


def loosens(how: Loosening, old: Any, new: Any) -> bool:
    """Return whether the change loosens the bound. Durations and counts must be numbers."""
    return bool(old != new) and _RULES[how](old, new)


def _raised(old: Any, new: Any) -> bool:
    """Return whether the value rose. Setting or unsetting counts, as the default may vary."""
    return old is None or new is None or bool(new > old)


def _raised_or_unset(old: Any, new: Any) -> bool:
    """Return whether a limit rose or was removed, for a key that has none when unset."""
    return old is not None and _raised(old, new)


def _members(value: Any) -> set[str]:
    return {value} if isinstance(value, str) else set(value or ())


_RULES: dict[Loosening, Callable[[Any, Any], bool]] = {
    "raised": _raised,
    "raised or unset": _raised_or_unset,
    "lowered": lambda old, new: _raised(new, old),
    "shortened": lambda old, new: not _members(old) <= _members(new),
    "changed": lambda old, new: True,
}
