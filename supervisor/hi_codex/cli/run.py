"""`hi-codex GOAL`: from the command line to a run that is ready to be supervised."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hi_codex.cli.near_misses import question_near_miss
from hi_codex.cli.options import (
    PullRequestFlag,
    Quiet,
    Text,
    Verbose,
    chosen_detail,
    option,
    split_at_dashes,
)
from hi_codex.cli.output import agrees_in_person, on_terminal, open_stdin, say, tell, warn
from hi_codex.cli.run_options import RunOptions, flags_for_writing, with_run_options
from hi_codex.codex.sizes import MAX_MESSAGE_CHARACTERS
from hi_codex.errors import HiCodexError
from hi_codex.records.saved_run import SavedRun, check_message
from hi_codex.run.events import Retry
from hi_codex.run.launch import opening
from hi_codex.run.launch.head_start import start_early
from hi_codex.run.launch.opened import Opened


@with_run_options
def run(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[GOAL | -] [-- CODEX_FLAGS]",
            help="Say what Codex should do, or give `-` to read that from stdin.",
        ),
    ] = None,
    *,
    shared: RunOptions,
    max_time: Annotated[
        Text, option("--max-time", value="TIME", about="Stop after this much time, such as 1h30m.")
    ] = None,
    max_tokens: Annotated[
        Text, option("--max-tokens", value="N", about="Stop after this many tokens, such as 500k.")
    ] = None,
    worktree: Annotated[
        bool | None,
        option(
            "--worktree/--no-worktree", about="Work on a new branch, in a git worktree of its own."
        ),
    ] = None,
    issue: Annotated[
        int | None, option("--issue", value="N", about="Take this issue on GitHub as the goal.")
    ] = None,
    pr: PullRequestFlag = False,
    detach: Annotated[
        bool, option("--detach", about="Leave the run going in the background, and print its id.")
    ] = False,
    resume: Annotated[
        bool, option("--resume", about="Resume this workspace's latest run.")
    ] = False,
    run_id: Annotated[
        Text, option("--run", value="RUN", about="Resume the run with this id.")
    ] = None,
    session: Annotated[
        Text,
        option("--session", value="UUID", about="Resume this Codex session, whatever started it."),
    ] = None,
    followup: Annotated[
        Text,
        option("--followup", value="TEXT", about="Send this message to the run that is resumed."),
    ] = None,
    once: Annotated[
        bool, option("--once", about="Exit when the run ends, and show no prompt.")
    ] = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
    as_json: Annotated[bool, option("--json", about="Print each event as a line of JSON.")] = False,
) -> None:
    """Supervise a goal, or resume an earlier run. Flags after `--` go to Codex."""
    detail = chosen_detail(verbose=verbose, quiet=quiet)
    goal_words, for_codex = split_at_dashes(context, words)
    resuming = resume or run_id is not None or session is not None
    if goal_words and context.obj[0] != "run" and not resuming:
        question_near_miss(goal_words)
    if worktree and resuming:
        raise HiCodexError("A run keeps the place where it began. Leave out --worktree.")
    message = _message(goal_words, followup, resuming=resuming)
    if issue is not None and resuming:
        raise HiCodexError("--issue gives a new run its goal. Leave it out of a resume.")
    if pr and worktree is False:
        raise HiCodexError("--pr pushes the branch of a worktree. Leave out --no-worktree.")
    if pr and message is None and issue is None and not resuming:
        raise HiCodexError('--pr needs a goal: hi-codex --pr "make the tests pass"')
    if detach and issue is None and message is None and not resuming:
        raise HiCodexError('--detach needs a goal: hi-codex --detach "make the tests pass"')

    own = {
        "--max-time": ("budget.maxTime", max_time),
        "--max-tokens": ("budget.maxTokens", max_tokens),
        "--worktree": ("worktree.enabled", True if pr and not resuming else worktree),
    }
    request = shared.request(for_codex, own)
    if issue is not None:
        request.issue, message = issue, _goal_of_issue(issue, request, message)
    if resuming:
        opened = _reopen(request, run_id, session)
    else:
        opened = opening.open_new(request, awaits_probe=detach or pr)
    with opened.claim:
        if not opened.state.saved.goal:
            offer_writing(opened)
        if pr:
            _permit_publication(opened)
        once |= bool(opened.state.saved.publication)  # at the prompt there would be no audit
        if detach:
            raise typer.Exit(_detach(opened, message))
        _wake_batch(opened.state.saved)
        if message is not None:
            start_early(opened)
        from hi_codex.cli.terminal.foreground import Foreground

        opened.sandbox_probe.result()
        foreground = Foreground(opened, once=once, as_json=as_json, detail=detail)
        raise typer.Exit(foreground.supervise(message))


def _message(words: list[str], followup: str | None, *, resuming: bool) -> str | None:
    if followup is not None and words:
        raise HiCodexError("There is both a goal and --followup. Give one message, in quotes.")
    if followup is not None and not resuming:
        raise HiCodexError("--followup needs a run to follow. Add --resume or --session UUID.")
    text = " ".join(words) if words else followup
    if text == "-":
        with open_stdin() as stdin:
            text = stdin.read(MAX_MESSAGE_CHARACTERS + 1)
    return None if text is None else check_message(text)


def _goal_of_issue(number: int, request: opening.Request, addition: str | None) -> str:
    from hi_codex.cli.issues import goal_of_issue

    workspace = replace(request, vet=lambda load: load()).settings().workspace
    return check_message("\n\n".join(filter(None, [goal_of_issue(workspace, number), addition])))


def _permit_publication(opened: Opened) -> None:
    from hi_codex.run.pull_request.publishing import permit

    saved = opened.state.saved
    if saved.record.batch:
        command = f"hi-codex batch --resume {saved.record.batch} --pr"
        raise HiCodexError(f"This run is a task, so give --pr to its batch: {command}")
    if not saved.worktree:
        raise HiCodexError(f"Run {saved.id} began without a worktree, so it has no branch to push.")
    opening.permit_publication(opened, permit(saved.worktree, opened.settings, agrees_in_person))


def _reopen(request: opening.Request, run_id: str | None, session: str | None) -> Opened:
    if session is not None and run_id is not None:
        raise HiCodexError("--session and --run each name what to take up. Give one of them.")
    if session is not None:
        opened = opening.open_session(session, request)
        if (current := opened.state.saved.record.session_id) not in (None, session.lower()):
            warn(f"Its run has moved on to session {current}, and carries on there.")
        return opened
    return opening.open_earlier(_find_run(run_id, request), request)


def _find_run(name: str | None, request: opening.Request) -> str:
    from hi_codex.jobs.finding import find_run

    return find_run(name, replace(request, vet=lambda load: load()).settings).id


def offer_writing(opened: Opened) -> None:
    saved = opened.state.saved
    if flags := flags_for_writing(saved.flags, Path(saved.workspace)):
        opening.add_flags(opened, flags)


def _wake_batch(saved: SavedRun) -> None:
    if saved.record.batch:
        from hi_codex.jobs.run_job import RunJob

        RunJob(saved.id).wake_batch()


def _detach(opened: Opened, message: str | None) -> int:
    from hi_codex.cli.leaving import warn_before_leaving
    from hi_codex.jobs.run_job import RunJob
    from hi_codex.records.run_record import ExitCode
    from hi_codex.run.handle import Run
    from hi_codex.run.turns.effects import WORDS, Effect

    saved = opened.state.saved
    for warning in opened.warnings:
        warn(warning)
    Run(opened).record_opening(message)
    opened.claim.close()
    if message is not None and saved.record.question:
        tell(WORDS[Effect.CHOICE_KEPT])
        return ExitCode.NEEDS_INPUT
    if not (saved.has_work or saved.publication):
        raise HiCodexError(f'Run {saved.id} has nothing unfinished. Add --followup "TEXT".')
    RunJob(saved.id).command(Retry())
    say(saved.id)
    warn_before_leaving(opened.settings)
    if on_terminal():
        tell("Detached. Use `hi-codex attach`, `wait`, `send`, `retry` or `stop`.")
    return 0
