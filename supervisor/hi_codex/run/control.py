"""Steering a run from another process: the one interface behind the CLI, the API and Slack."""

import os
import time

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append
from hi_codex.process.python import start_detached
from hi_codex.run import store
from hi_codex.run.commands import Command, Inbox, Send, Stop
from hi_codex.run.folder import current_record
from hi_codex.run.plan import check_message
from hi_codex.run.record import RunRecord
from hi_codex.run.states import ExitCode

_ANSWER_SECONDS = 20
_POLL_SECONDS = 0.05


class Launch(msgspec.Struct):
    """How a detached supervisor began."""

    error: str = ""
    exit_code: int = 0


class LaunchError(HiCodexError):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch.error)
        self.exit_code = launch.exit_code


def deliver(run_id: str, command: Command) -> None:
    """Block until the run has acted. One with no supervisor gets a detached one."""
    if isinstance(command, Send):
        check_message(command.text)
    store.load_plan(run_id)
    posted = Inbox(run_id).post(command)
    deadline = time.monotonic() + _ANSWER_SECONDS
    try:
        while posted.exists():
            if time.monotonic() > deadline:
                raise HiCodexError(
                    f"Run {run_id} does not answer, so the command was withdrawn. "
                    "If its hi-codex is suspended, bring it back with `fg`."
                )
            if store.is_supervised(run_id):
                time.sleep(_POLL_SECONDS)
            elif isinstance(command, Stop):
                return
            elif posted.exists():
                _launch(run_id)
    finally:
        posted.unlink(missing_ok=True)


def wait_until_ended(run_id: str) -> RunRecord:
    """Until its summary is written, too."""
    while not (record := current_record(run_id)).settled:
        time.sleep(4 * _POLL_SECONDS)
    return record


def _launch(run_id: str) -> None:
    folder = store.run_dir(run_id)
    env = os.environ | {"CODEX_HOME": store.load_plan(run_id).codex_home}
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as report:
        with os.fdopen(writer, "wb") as out, open_for_append(folder / "stderr.log") as log:
            start_detached(
                "hi_codex.run.detached", run_id, cwd=folder, env=env, stdout=out, stderr=log
            )
        line = report.readline()
    died = Launch(f"The supervisor died as it started. See {log.name}.", ExitCode.FAILED)
    launch = msgspec.json.decode(line, type=Launch) if line else died
    if launch.error:
        raise LaunchError(launch)
