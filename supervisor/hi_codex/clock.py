"""The present time. `times` has the formats in which a time is written."""

import os
import time
from datetime import UTC, datetime

SUSPENSIONS: list[float] = []  # how long each one lasted


def now() -> datetime:
    return datetime.now(UTC)


def working_seconds() -> float:
    """Read a monotonic clock that stands still while this process is suspended by Ctrl-Z."""
    return time.monotonic() - sum(SUSPENSIONS)


def file_stamp() -> str:
    """Make a part of a file's name that is unique and sorts by time."""
    return f"{now():%Y%m%dT%H%M%S.%f}Z-{os.urandom(2).hex()}"
