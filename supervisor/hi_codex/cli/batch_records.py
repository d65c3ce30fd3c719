"""What `show`, `wait` and `stop` do when they are given a batch."""

import shutil
import time
from pathlib import Path

import msgspec

from hi_codex.batch import client
from hi_codex.cli.batch_table import plain_rows
from hi_codex.cli.output import say, say_json, tell
from hi_codex.config.load import load_settings
from hi_codex.records import batch_store
from hi_codex.records.batch_record import BatchRecord
from hi_codex.status import batch_account
from hi_codex.status.wording import window_texts
from hi_codex.text import one_line
from hi_codex.times import local_time


def batch_meant(part: str | None, directory: Path | None, config: Path | None) -> str | None:
    """Return the id of the batch that a command is about, or None if it is about a run."""
    if part is not None:
        return client.named(part)
    if not batch_store.all_ids():
        return None
    return client.latest_work(load_settings(directory or Path.cwd(), file=config).workspace)


def show_batch(batch_id: str, *, as_json: bool) -> None:
    record = batch_store.load_record(batch_id)
    if as_json:
        return say_json(_with_exit_code(record))
    facts = {
        "batch": record.id,
        "plan": record.plan,
        "state": f"{record.state}: {batch_account.tally(record)}",
        "branch": record.branch,
        "checks": one_line("; ".join(record.checks), 400),
        "usage": ", ".join(window_texts(record.usage_windows, time.time())),
        "started": local_time(record.started_at.timestamp()),
    }
    head = [f"{name:9}{text}" for name, text in facts.items() if text]
    rows = plain_rows(record, shutil.get_terminal_size(fallback=(250, 0)).columns)
    return say("\n".join([*head, "", *rows, "", *batch_account.outcome_lines(record)]))


def wait_for_batch(batch_id: str, *, as_json: bool = False) -> int:
    """Wait for the batch to end, print its result, and return its exit code."""
    record = client.wait_until_ended(batch_id)
    if as_json:
        say_json(_with_exit_code(record), indent=-1)
    else:
        say(batch_account.account(record))
    return record.exit_code


def stop_batch(batch_id: str) -> None:
    if client.stop(batch_id):
        tell(f"Batch {batch_id} has stopped. To carry on: hi-codex batch --resume {batch_id}")
    else:
        tell(f"Batch {batch_id} has already ended.")


def _with_exit_code(record: BatchRecord) -> dict[str, object]:
    fields: dict[str, object] = msgspec.to_builtins(record)
    return fields | {"exitCode": record.exit_code if record.ended else None}
