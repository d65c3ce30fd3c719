"""`hi-codex batch PLAN`: from the command line to a batch that is supervised."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hi_codex.batch import opening
from hi_codex.batch.earlier_batches import batches_of, without_unlanded
from hi_codex.batch.opening import BatchRequest, OpenedBatch
from hi_codex.batch.plans.file import read_plan
from hi_codex.batch.plans.plan import Plan, PlanTask
from hi_codex.batch.schedule import tasks_to_do, unmet_dependencies
from hi_codex.cli.leaving import warn_before_leaving
from hi_codex.cli.options import PullRequestFlag, Text, option, split_at_dashes
from hi_codex.cli.output import agrees_in_person, confirm, on_terminal, say, say_json, tell, warn
from hi_codex.cli.run_options import RunOptions, flags_for_writing, with_run_options
from hi_codex.cli.steer import wait_for
from hi_codex.cli.terminal.batch_foreground import supervise
from hi_codex.codex.flags import merged, parse_flags
from hi_codex.config import units
from hi_codex.config.document import checked
from hi_codex.config.load import KEYS, Settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Retry
from hi_codex.jobs.finding import batch_ids, batch_job, batch_named
from hi_codex.jobs.report import readable
from hi_codex.locks import BusyError
from hi_codex.records.batch_record import TaskState
from hi_codex.text import one_line, plural, visible

_MOST_JOBS = 64


@with_run_options
def batch(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PLAN] [-- CODEX_FLAGS]",
            help="The plan, as a Markdown or JSON file. With --resume, a batch's id.",
        ),
    ] = None,
    *,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            metavar="N",
            min=1,
            max=_MOST_JOBS,
            help="Work on this many tasks at once. The default is 1.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, option("--dry-run", about="Show the order and the checks, and spend nothing.")
    ] = False,
    only: Annotated[
        list[str] | None,
        option("--only", value="ID", about="Do this task and no other. It can be repeated."),
    ] = None,
    label: Annotated[
        Text,
        option("--label", value="NAME", about="Take the open issues with this label as the plan."),
    ] = None,
    pr: PullRequestFlag = False,
    resume: Annotated[bool, option("--resume", about="Carry on the latest batch here.")] = False,
    detach: Annotated[bool, option("--detach", about="Print the batch's id and return.")] = False,
    as_json: Annotated[bool, option("--json", about="Print events as JSON lines.")] = False,
    yes: Annotated[bool, option("--yes", "-y", about="Trust the plan's commands.")] = False,
    task_time: Annotated[
        Text,
        option("--task-time", value="TIME", about="Let each task work this long, such as 45m."),
    ] = None,
    task_tokens: Annotated[
        Text,
        option(
            "--task-tokens", value="N", about="Let each task use this many tokens, such as 500k."
        ),
    ] = None,
    max_time: Annotated[
        Text,
        option(
            "--max-time", value="TIME", about="Stop the whole batch after this long, such as 8h."
        ),
    ] = None,
    max_tokens: Annotated[
        Text,
        option(
            "--max-tokens",
            value="N",
            about="Let the whole batch use this many tokens, such as 20M.",
        ),
    ] = None,
    shared: RunOptions,
) -> None:
    """Work through a plan of many tasks. Each is a run, and is merged into one branch."""
    names, for_codex = split_at_dashes(context, words)
    if label is not None and (names or resume or not label.strip()):
        raise HiCodexError(
            "--label takes the place of a plan. Give it a name, and no plan or --resume."
        )
    if len(names) > 1 or not (names or resume or label):
        raise HiCodexError("Name one plan, such as `hi-codex batch TODO.md`, or pass --resume.")
    if resume and (only or dry_run):
        raise HiCodexError(
            "A batch keeps the tasks that it began with, so --resume takes neither --only nor "
            "--dry-run. `hi-codex show` lists them."
        )
    own = {
        "--task-time": ("budget.maxTime", task_time),
        "--task-tokens": ("budget.maxTokens", task_tokens),
    }
    request = BatchRequest(shared.request(for_codex, own), jobs)
    request.label = label
    if pr:
        from hi_codex.run.pull_request.publishing import permit

        request.permit = partial(permit, agrees=agrees_in_person)
    if max_time is not None:
        request.max_seconds = units.seconds(checked(KEYS["budget.maxTime"], max_time, "--max-time"))
    if (most_dollars := request.run.options.pop("budget.maxCost", None)) is not None:
        request.max_cost = units.dollars(most_dollars)
    if max_tokens is not None:
        most = checked(KEYS["budget.maxTokens"], max_tokens, "--max-tokens")
        request.max_tokens = units.count(most)

    if resume:
        opened = _open_earlier(names[0] if names else None, request, detach, as_json)
    else:
        file = Path(label or names[0])
        # Reading a batch notices a merge that was made by hand and ticks the plan, so it is first.
        earlier = [] if label else list(readable(map(batch_job, batches_of(file)), warn))
        plan = (
            _plan_of_issues(label, request, only, may_ask=not dry_run) if label else read_plan(file)
        )
        if not plan.tasks:
            return tell("No issue is left to do. Nothing was done.")
        for warning in plan.warnings:
            warn(warning)
        tasks = tasks_to_do(plan, only or ())
        if unmet := one_line(", ".join(unmet_dependencies(plan, tasks)), 200):
            warn(f"--only leaves out tasks that should come first and are not ticked: {unmet}")
        tasks, warnings = without_unlanded(earlier, plan, tasks, are_chosen=bool(only))
        for warning in warnings:
            warn(warning)
        if dry_run:
            return _show_plan(tasks, _checks_unvetted(plan, request), as_json=as_json)
        if not tasks:
            why = "--only names only tasks that are ticked" if only else "No task is left"
            return tell(f"{why}. Nothing was done.")
        settings = request.run.settings()
        _approve_commands(file, plan, yes=yes)
        _offer_writing(request, settings)
        opened = opening.open_new(file, plan, tasks, settings, request)
    with opened.claim:
        raise typer.Exit(_detach(opened) if detach else supervise(opened, as_json=as_json))


def _open_earlier(
    name: str | None, request: BatchRequest, detach: bool, as_json: bool
) -> OpenedBatch:
    if name is None:
        workspace = _unvetted_settings(request).workspace
        if not (batch_id := next(iter(batch_ids(workspace)), None)):
            raise HiCodexError(f"There is no batch in {workspace}. Start one with a plan.")
    elif not (batch_id := batch_named(name)):
        raise HiCodexError(
            f'No batch\'s id fits "{one_line(name)}". A resume uses the plan as it was first read, '
            "so `hi-codex batch --resume` needs no file."
        )
    try:
        return opening.open_earlier(batch_id, request)
    except BusyError:
        if detach or request != BatchRequest(replace(request.run, flags=[], options={})):
            raise
    tell(f"Batch {batch_id} is already at work, so this waits for it.")
    raise typer.Exit(wait_for(batch_job(batch_id), as_json=as_json))


def _plan_of_issues(
    label: str, request: BatchRequest, only: list[str] | None, *, may_ask: bool
) -> Plan:
    """Make a task of each issue. No text is read as a plan, so none can bring a check."""
    from hi_codex.cli.issues import texts_of_label

    workspace = _unvetted_settings(request).workspace
    texts = texts_of_label(workspace, label, only or (), may_ask=may_ask)
    for earlier in readable(map(batch_job, () if only else batch_ids(workspace)), warn):
        has_work = earlier.label and earlier.status != "discarded"
        for task in earlier.tasks if has_work else ():
            is_done = task.role == "task" and task.state is TaskState.DONE and task.has_changes
            if is_done and texts.pop(int(task.id), ""):
                warn(
                    f"Issue #{task.id} is left out, because batch {earlier.id} has done it. "
                    f"`--only {task.id}` does it again."
                )
    tasks = [PlanTask(str(number), text.partition("\n")[0], text) for number, text in texts.items()]
    return Plan("", tasks, [])


def _unvetted_settings(request: BatchRequest) -> Settings:
    """Load the settings for what runs nothing, leaving out untrusted values unasked."""
    return replace(request.run, vet=lambda load: load()).settings()


def _checks_unvetted(plan: Plan, request: BatchRequest) -> list[str]:
    settings = _unvetted_settings(request)
    if "until" in settings.needing_trust and settings.doubt:
        warn(f"{settings.project_file} has checks too, which are left out until it is trusted.")
    return opening.checks_of(settings, plan.checks)


def _show_plan(tasks: list[PlanTask], checks: list[str], *, as_json: bool) -> None:
    if as_json:
        listed = [{"id": one.id, "title": one.title, "dependsOn": one.depends_on} for one in tasks]
        return say_json({"tasks": listed, "checks": checks})
    say(f"{plural(len(tasks), 'task')} to do, in this order:" if tasks else "No task is left.")
    width = max((len(task.id) for task in tasks), default=0)
    for task in tasks:
        needed = one_line(", ".join(task.depends_on), 60)
        title = task.title.removesuffix(f" (depends on {needed})")
        say(f"  {task.id:{width}}  {title}{f' (after {needed})' if needed else ''}")
    say("Checks, for each task and each merge:" if checks else "No checks. --until adds one.")
    for check in checks:
        say(f"  {visible(check)}")
    return None


def _approve_commands(file: Path, plan: Plan, *, yes: bool) -> None:
    if not plan.checks:
        return
    tell(f"{file} has these commands, which would run as checks:")
    for check in plan.checks:
        tell(f"  {visible(check)}")
    if not (yes or (on_terminal() and confirm("Trust these commands?"))):
        raise HiCodexError("The plan's commands need your trust. Read them, then pass --yes.")


def _offer_writing(request: BatchRequest, settings: Settings) -> None:
    flags = request.run.flags
    configured = parse_flags(settings.config.codex_args, settings.directory)
    request.run.flags = [*flags, *flags_for_writing(merged(configured, flags), settings.workspace)]


def _detach(opened: OpenedBatch) -> int:
    for warning in opened.warnings:
        warn(warning)
    opened.claim.close()
    batch_job(opened.saved.id).command(Retry())
    say(opened.saved.id)
    warn_before_leaving(opened.settings)
    if on_terminal():
        tell("Detached. Use `hi-codex show`, `wait` or `stop`.")
    return 0
