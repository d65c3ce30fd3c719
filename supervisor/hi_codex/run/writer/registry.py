"""Finding the function that applies each type of event."""

from collections.abc import Callable
from typing import Any

from hi_codex.run.data.state import RunState

Writer = Callable[[RunState, Any], None]


class Writers(dict[type, Writer]):
    def of(self, *kinds: type) -> Callable[[Writer], Writer]:
        def register(write: Writer) -> Writer:
            self.update(dict.fromkeys(kinds, write))
            return write

        return register
