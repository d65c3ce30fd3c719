"""The present time, and every format in which hi-codex writes a time."""

import os
import time
from datetime import UTC, datetime

SUSPENSIONS: list[float] = []  # how long each one lasted


def now() -> datetime:
    return datetime.now(UTC)


def working_seconds() -> float:
    """Read a monotonic clock that stands still while this process is suspended by Ctrl-Z."""
    return time.monotonic() - sum(SUSPENSIONS)


def timestamp(moment: datetime | None = None) -> str:
    """Write a time, by default the present, as every event carries it: ISO 8601, in UTC."""
    return (moment or now()).isoformat()


def local_time(epoch: float) -> str:
    return time.strftime("%a %d %b %H:%M:%S %Z", time.localtime(epoch))


def local_day(epoch: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(epoch))


def local_clock(moment: datetime) -> str:
    return f"{moment.astimezone():%H:%M:%S}"


def whole_seconds(moment: datetime) -> str:
    """Write a time in UTC as a handoff carries it."""
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def id_stamp(moment: datetime) -> str:
    """Make the part of an id that sorts by time, to the microsecond."""
    return f"{moment:%Y%m%d-%H%M%S-%f}"


def file_stamp() -> str:
    """Make a part of a file's name that is unique and sorts by time."""
    return f"{now():%Y%m%dT%H%M%S.%f}Z-{os.urandom(2).hex()}"
