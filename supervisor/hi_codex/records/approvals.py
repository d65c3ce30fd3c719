"""A request to run a command outside the sandbox, and what a person decided."""

from datetime import datetime
from enum import StrEnum

import msgspec


class Decision(StrEnum):
    ONCE = "once"  # run that command, outside the sandbox
    NETWORK = "network"  # give the sandbox network for the rest of the run instead
    DENY = "deny"


class Approval(msgspec.Struct, rename="camel", kw_only=True):
    """A request as it is shown and sent: masked, and with hidden characters spelled out."""

    id: int  # from 1
    command: str  # empty if the sandbox stopped the agent and it named no command
    folder: str = ""
    reason: str = ""
    is_exact: bool = True  # nothing of the command or its folder is masked or cut
    cautions: list[str] = []
    decision: Decision | None = None
    has_lapsed: bool = False  # the work went on without a decision
    by: str = ""  # who decided, and where
    at: datetime | None = None
    comment: str = ""  # the reason for a denial
    exit_code: int | None = None  # once the command has run to its end
