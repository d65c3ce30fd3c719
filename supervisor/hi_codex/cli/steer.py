"""`attach`, `wait`, `send`, `queue`, `retry` and `stop`: a run, from any shell on the machine."""

import functools
import sys
from collections import deque
from typing import Annotated, Any

import anyio
import anyio.to_thread
import typer

from hi_codex.cli.near_misses import id_in
from hi_codex.cli.options import (
    AsJson,
    ConfigFile,
    Directory,
    RunName,
    RunOrBatch,
    Verbose,
    find_job,
    find_run,
)
from hi_codex.cli.output import Detail, on_terminal, say, say_json, tell
from hi_codex.cli.terminal.describe import ENDINGS, describe
from hi_codex.cli.terminal.printer import Printer
from hi_codex.cli.terminal.view import View
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import (
    WORDS,
    Command,
    Drop,
    Effect,
    OverBudgetError,
    Retry,
    Stop,
    UnfitCommandError,
    typed_message,
)
from hi_codex.jobs.job import Job
from hi_codex.jobs.run_job import RunJob
from hi_codex.records.folder import EventLog
from hi_codex.records.run_record import ExitCode, State
from hi_codex.records.store import batch_store, run_store
from hi_codex.status import batch_account
from hi_codex.status.cautions import left_lines
from hi_codex.status.status import status_of
from hi_codex.status.wording import asking_lines
from hi_codex.tasks import in_background
from hi_codex.text import one_line
from hi_codex_notifiers import Notification

_REPLAYED_EVENTS = 30
_FOLLOW_SECONDS = 0.2


def attach(
    run: RunName = None,
    verbose: Verbose = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Watch and steer a run. It keeps going when you leave with Ctrl-C, Ctrl-D or /quit."""
    job, detail = find_run(run, directory, config), Detail.VERBOSE if verbose else Detail.NORMAL
    run_id = job.id
    if not (on_terminal() and sys.stdout.isatty()):
        anyio.run(functools.partial(_follow, job, View(detail), until_ended=True))
        return wait(run_id, directory, config)
    from hi_codex.cli.terminal.prompt import printing_above_prompt

    terminal = Printer()
    try:
        with printing_above_prompt(terminal):
            anyio.run(_converse, job, View(detail, at_prompt=True))
    finally:
        terminal.finish(None)
    if not run_store.record(run_id).ended:
        tell(f"Run {run_id} goes on. `hi-codex stop {run_id}` ends it.")
    return None


def wait(run: RunOrBatch = None, directory: Directory = None, config: ConfigFile = None) -> None:
    """Wait for a run or a batch to end, print its result, and exit with its code."""
    raise typer.Exit(wait_for(find_job(run, directory, config)))


def wait_for(job: Job[Any], *, as_json: bool = False) -> int:
    """Wait for the job to end, print its result, and return its exit code."""
    from hi_codex.cli.records import with_status

    record = job.wait()
    if as_json:
        say_json(with_status(record), indent=-1)
    elif not isinstance(job, RunJob):
        say(batch_account.account(record))
    elif record.state is State.COMPLETE:
        say(job.saved().reply or record.last_reply)
    else:
        status = status_of(record)
        heading = f"Run {job.id}: {status.label}. {record.reason}"
        tell("\n".join([heading, *asking_lines(record), *left_lines(record), status.next.line]))
    return int(ExitCode.STOPPED if record.exit_code is None else record.exit_code)


def send(
    run: RunName = None,
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="TEXT", help="Give the message, or the number of an option that Codex offered."
        ),
    ] = None,
    now: Annotated[
        bool,
        typer.Option("--now", help="Interrupt the current turn, and send the message at once."),
    ] = False,
    note: Annotated[
        bool, typer.Option("--note", help="Add the message to the unfinished work, which goes on.")
    ] = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Send a message, or answer a question. A run that has ended resumes in the background."""
    if now and note:
        raise HiCodexError("--now replaces the unfinished work and --note adds to it. Give one.")
    if text is None:
        run, text = None, _lone_message(run)
    job = find_run(run, directory, config)
    effect = job.command(typed_message(text, job.record(), now=now, note=note))
    tell(f"Run {job.id}: {WORDS[effect]}")


def _lone_message(word: str | None) -> str:
    """Take `send`'s only argument as the message, unless it names a job and so lacks one."""
    if word is None:
        raise HiCodexError('There is no message. Give one in quotes: hi-codex send "TEXT"')
    part, ids = id_in(word), (*run_store.all_ids(), *batch_store.all_ids())
    if part and any(one.startswith(part) or one.endswith(part) for one in ids):
        raise HiCodexError(f'{word} fits an id. Name both: hi-codex send RUN "TEXT"')
    return word


def queue(
    run: RunName = None,
    drop: Annotated[
        int | None, typer.Option("--drop", metavar="N", help="Remove the message with this number.")
    ] = None,
    as_json: AsJson = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """List the messages that wait to be sent to Codex."""
    job = find_run(run, directory, config)
    waiting = job.saved().waiting
    if drop is not None:
        if not 1 <= drop <= len(waiting):
            raise HiCodexError(f"No message has number {drop}. `hi-codex queue` lists them.")
        job.command(Drop(drop - 1, text := waiting[drop - 1]))
        waiting = job.saved().waiting
        tell(f"Dropped: {one_line(text)}")
    if as_json:
        return say_json(waiting)
    for number, text in enumerate(waiting, 1):
        say(f"{number}. {text}".replace("\n", "\n   "))
    return None if waiting else tell(f"No message waits for run {job.id}.")


def retry(run: RunName = None, directory: Directory = None, config: ConfigFile = None) -> None:
    """Skip a wait or restart a silent attempt. A run that has ended resumes in the background."""
    _steer(find_run(run, directory, config), Retry(), "is trying again")


def stop(run: RunOrBatch = None, directory: Directory = None, config: ConfigFile = None) -> None:
    """End a run or a batch, and every process that it started. It can be resumed."""
    _steer(find_job(run, directory, config), Stop(), "has stopped")


def _steer(job: Job[Any], command: Command, outcome: str) -> None:
    try:
        job.command(command)
    except OverBudgetError:
        raise
    except UnfitCommandError as refusal:
        return tell(str(refusal))
    next_step = f" {status_of(job.wait()).next.line}" if isinstance(command, Stop) else ""
    return tell(f"{job.kind.title()} {job.id} {outcome}.{next_step}")


async def _converse(job: RunJob, view: View) -> None:
    from hi_codex.cli.terminal.conversation import Conversation, Replies
    from hi_codex.cli.terminal.prompt import converse

    async def submit_command(command: Command) -> Effect:
        return await anyio.to_thread.run_sync(job.command, command)

    run_id = job.id
    record = run_store.record(run_id)

    async def refresh_record() -> None:  # not at each redraw, which comes with each key
        nonlocal record
        while True:
            await anyio.sleep(_FOLLOW_SECONDS)
            record = await anyio.to_thread.run_sync(run_store.record, run_id)

    conversation = Conversation(job.settings(), lambda: record, submit_command, Replies.of(view))
    async with in_background(refresh_record, functools.partial(_follow, job, view)):
        await converse(conversation, attached=True)


async def _follow(job: RunJob, view: View, *, until_ended: bool = False) -> None:
    run_id, log, going = job.id, EventLog(job.folder()), True
    while going:
        going = not (until_ended and run_store.record(run_id).settled)
        news: deque[Notification] = deque(maxlen=None if log.offset else _REPLAYED_EVENTS)
        news.extend(filter(describe, log.read()))
        # The record tells only of the latest ending, and of none once the run is at work again.
        latest = next((event for event in reversed(news) if event.type in ENDINGS), None)
        for event in news:
            record = run_store.record(run_id) if event is latest else None
            view.show(event, record if record and record.ended else None)
        await anyio.sleep(_FOLLOW_SECONDS if going else 0)
