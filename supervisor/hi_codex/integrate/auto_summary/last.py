"""The last summary that went out, for --show."""

import time
from pathlib import Path

import msgspec

from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_json
from hi_codex.integrate.auto_summary.triggers import FEATURE


class LastSummary(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    time: float
    session_id: str
    trigger: str
    title: str


def note_summary(session_id: str, trigger: str, title: str) -> None:
    last = LastSummary(time=time.time(), session_id=session_id, trigger=trigger, title=title)
    write_json(_file(), last, sync=False)


def last_summary() -> LastSummary | None:
    return read_optional_json(_file(), LastSummary, remedy="Delete it.")


def _file() -> Path:
    return Path(FEATURE.folder, "last-summary.json")
