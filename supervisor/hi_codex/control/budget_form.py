"""The boxes in which a page asks for a larger budget."""

import re
from http import HTTPStatus

import msgspec

from hi_codex.control.wire import Refusal
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Bounds, checked_bounds
from hi_codex.text import one_line

LABELS = {"maxTurns": "Turns", "maxTokens": "Tokens", "maxTime": "Time", "maxCost": "Dollars"}
_EXAMPLES = {
    "maxTurns": "a whole number, such as 30",
    "maxTokens": "a count, such as 500,000 or 2M",
    "maxTime": "a duration, such as 45m or 8h",
    "maxCost": "an amount, such as 20 or 2.50",
}
_IN_THOUSANDS = re.compile(r"\$?[1-9][0-9]{0,2}(?:[,\s][0-9]{3})+(?:\.[0-9]{2})?")


class BudgetForm(msgspec.Struct, rename="camel", kw_only=True):
    max_turns: str = ""
    max_tokens: str = ""
    max_time: str = ""
    max_cost: str = ""

    @property
    def budget(self) -> Bounds:
        """Return the bounds that were filled in, by their keys in the settings."""
        fields, bounds = msgspec.to_builtins(self), Bounds()
        for key, label in LABELS.items():
            if not (typed := fields[key].strip()):
                continue
            plain = re.sub(r"[,\s]", "", typed) if _IN_THOUSANDS.fullmatch(typed) else typed
            try:
                bounds |= checked_bounds({key: plain})
            except HiCodexError:
                problem = f'{label} must be {_EXAMPLES[key]}, and not "{one_line(typed, 40)}".'
                raise Refusal(HTTPStatus.BAD_REQUEST, f"{problem} Nothing was done.") from None
        return bounds
