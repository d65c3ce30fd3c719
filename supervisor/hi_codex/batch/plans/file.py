"""Reading the file that holds a plan."""

import io
from pathlib import Path

from hi_codex.batch.plans.plan import Plan, parse_plan
from hi_codex.errors import HiCodexError
from hi_codex.files import open_regular

MAX_BYTES = 1_000_000


def read_plan(path: Path) -> Plan:
    try:
        with open_regular(path) as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise HiCodexError(f"The plan {path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise HiCodexError(f"The plan {path} is larger than {MAX_BYTES:,} bytes. Split it.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HiCodexError(f"{path}:{line}: This is not UTF-8. Save the plan as UTF-8.") from None
    return parse_plan(text, str(path))
