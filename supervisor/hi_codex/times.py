"""Every format in which hi-codex writes a given time. Nothing here reads a clock."""

import time
from datetime import datetime

import msgspec


def timestamp(moment: datetime) -> str:
    """Write a time as every event carries it: ISO 8601, in UTC."""
    text: str = msgspec.to_builtins(moment)  # several times as fast as `isoformat`
    return text.replace("Z", "+00:00")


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
