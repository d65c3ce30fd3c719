"""Starting a job's supervisor in the background. `detached.py` is the other end."""

import os
import subprocess
from collections.abc import Mapping

import msgspec

from hi_codex.files import open_for_append
from hi_codex.jobs.commands import UndeliveredError
from hi_codex.process.python import start_detached
from hi_codex.records.run_record import ExitCode
from hi_codex.records.store import Store


class Launch(msgspec.Struct):
    """How a detached supervisor began."""

    error: str = ""
    exit_code: int = 0


def start_supervisor(
    store: Store, job_id: str, environment: Mapping[str, str], *, wait: bool = True
) -> None:
    """Start a supervisor. With `wait`, return once it is at work, or raise why it is not."""
    folder, (reader, writer) = store.folder(job_id), os.pipe()
    with os.fdopen(reader, "rb") as report:
        with os.fdopen(writer, "wb") as out, open_for_append(folder / "stderr.log") as log:
            streams = {"stdout": out if wait else subprocess.DEVNULL, "stderr": log}
            arguments = (store.kind, job_id, "asked" if wait else "woken")
            start_detached(
                "hi_codex.jobs.detached", *arguments, cwd=folder, env=environment, **streams
            )
        if not wait:
            return
        line = report.readline()
    died = Launch(f"The supervisor died as it started. See {log.name}.", ExitCode.FAILED)
    if (launch := msgspec.json.decode(line, type=Launch) if line else died).error:
        error = UndeliveredError(launch.error)
        error.exit_code = launch.exit_code
        raise error
