"""Getting a batch ready for its supervisor: a new one from a plan, or an earlier one."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hi_codex.batch.goals import goal_of
from hi_codex.batch.plans.plan import Plan, PlanTask
from hi_codex.channels import masker
from hi_codex.codex.flags import merged, without
from hi_codex.codex.program import child_environment, find_codex
from hi_codex.codex.sizes import MAX_MESSAGE_CHARACTERS
from hi_codex.codex.user_config import is_on_plan
from hi_codex.config.load import Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.paths import codex_home
from hi_codex.records.batch_record import BATCH_PREFIX, BatchRecord, TaskRecord, TaskState
from hi_codex.records.pull_request import Publication
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import kept_variables
from hi_codex.records.store import batch_store, new_id
from hi_codex.run.launch.opening import Request
from hi_codex.run.turns.committing import adopt_filters
from hi_codex.text import inert, one_line, plural, printable, some_paths
from hi_codex.workspace.status import commit_of, uncommitted
from hi_codex.workspace.worktrees import Worktree, plan_worktree

_ROOM_FOR_TITLES = 50_000  # in a goal, for those of the tasks that are done by then


@dataclass
class BatchRequest:
    """What the caller chose. On a resume it is laid over what the batch already has."""

    run: Request = field(default_factory=Request)  # for each task
    jobs: int | None = None
    label: str | None = None  # of the issues that the plan was made from
    # With `--pr`, this settles where the branch goes, and may ask the user.
    permit: Callable[[Worktree, Settings], Publication] | None = None
    max_seconds: float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None


@dataclass
class OpenedBatch:
    """A batch that this process has claimed, until `claim` is closed."""

    saved: SavedBatch
    record: BatchRecord
    settings: Settings
    claim: contextlib.ExitStack
    warnings: list[str] = field(default_factory=list)


def checks_of(settings: Settings, plan_checks: Sequence[str]) -> list[str]:
    until = settings.config.until
    return list(dict.fromkeys([*([until] if isinstance(until, str) else until), *plan_checks]))


def open_new(
    file: Path, plan: Plan, tasks: Sequence[PlanTask], settings: Settings, request: BatchRequest
) -> OpenedBatch:
    """Store and claim a new batch. The caller must have had the plan's checks approved."""
    find_codex(settings)  # without it no task could start, so nothing should be made
    batch_id, config_file = new_id(), request.run.config_file
    saved = SavedBatch(
        id=batch_id,
        preamble=plan.preamble,
        texts={task.id: task.text for task in tasks},
        titles={task.id: task.title for task in tasks},
        done_before=[task.title for task in plan.tasks if task.done],
        plan_checks=plan.checks,
        branch=plan_worktree(settings.workspace, BATCH_PREFIX + batch_id),
        origin=str(request.run.origin.resolve()),
        directory=str(settings.directory),
        workspace=str(settings.workspace),
        codex_home=str(codex_home()),
        config_file=str(config_file.absolute()) if config_file else None,
        environment=kept_variables(child_environment()),
        options={"worktree.enabled": True},
    )
    for task in tasks:
        if len(goal_of(saved, task.id, [])) > MAX_MESSAGE_CHARACTERS - _ROOM_FOR_TITLES:
            raise HiCodexError(
                f"{file}, line {task.line}: with the preamble, this task is longer than Codex "
                "takes. Move the details to a file in the repository, and name that file."
            )
    mask = masker(settings)
    record = BatchRecord(
        id=batch_id,
        plan=f"issues labelled {request.label}"
        if request.label
        else printable(str(file.absolute())),
        label=request.label,
        is_split=bool(request.label and request.permit),
        cwd=saved.workspace,
        branch=saved.branch.branch,
        target=saved.branch.target,
        tasks=[
            TaskRecord(id=one.id, title=one_line(mask(one.title), 200), depends_on=one.depends_on)
            for one in tasks
        ],
    )
    with contextlib.ExitStack() as claim:
        claim.enter_context(batch_store.claim(batch_id))
        settings = _apply(request, saved, record, settings)
        batch_store.create(saved, record)
        _require_branch(saved, record)
        return OpenedBatch(saved, record, settings, claim.pop_all(), _left_behind(saved, file))


def open_earlier(batch_id: str, request: BatchRequest) -> OpenedBatch:
    batch_store.load(batch_id)  # an unknown id is refused before a lock file is made for it
    with contextlib.ExitStack() as claim:
        claim.enter_context(batch_store.claim(batch_id))
        saved, record = batch_store.load(batch_id), batch_store.saved_record(batch_id)
        if record.status == "discarded":
            raise HiCodexError(f"Batch {batch_id} was discarded. Start a new one.")
        if Path(saved.codex_home) != codex_home():
            remedy = f"set CODEX_HOME={saved.codex_home}"
            raise HiCodexError(f"Batch {batch_id} needs its sessions: {remedy}")
        if named := request.run.config_file:
            saved.config_file = str(named.absolute())
        saved.former_options += [
            (key, saved.options[key])
            for key, value in request.run.options.items()
            if saved.options.get(key, value) != value
        ]
        saved.options |= request.run.options
        settings = request.run.vet(lambda: settings_of(saved, named=bool(named)))
        settings = _apply(request, saved, record, settings)
        _require_branch(saved, record)
        batch_store.save(saved)
        batch_store.save_record(record)
        return OpenedBatch(saved, record, settings, claim.pop_all())


def settings_of(saved: SavedBatch, *, named: bool = False) -> Settings:
    return load_settings(
        Path(saved.directory),
        file=Path(saved.config_file) if saved.config_file else None,
        named_by_user=named,
        flags=saved.options | {"workspaceRoot": saved.workspace},
    )


def request_for_task(opened: OpenedBatch, task: TaskRecord) -> Request:
    """Request a run with the batch's own settings, so that no task can need a new approval."""
    saved = opened.saved
    return Request(
        origin=Path(saved.origin),
        flags=saved.flags,
        options=dict(saved.options),
        config_file=Path(saved.config_file) if saved.config_file else None,
        vet=lambda _: replace(opened.settings),
        batch=saved.id,
        issue=int(task.id) if opened.record.label and task.role == "task" else None,
        start=saved.branch.target if opened.record.is_split else saved.branch.branch,
    )


def _apply(
    request: BatchRequest, saved: SavedBatch, record: BatchRecord, settings: Settings
) -> Settings:
    """Lay the request over the batch, and return the settings with the plan's checks added."""
    checks = checks_of(settings, saved.plan_checks)
    saved.options |= request.run.options | ({"until": checks} if checks else {})
    saved.flags = merged(saved.flags, without(request.run.flags, "--cd"))
    saved.max_seconds = saved.max_seconds if request.max_seconds is None else request.max_seconds
    saved.max_tokens = request.max_tokens or saved.max_tokens
    saved.publication = (
        request.permit(saved.branch, settings) if request.permit else saved.publication
    )
    saved.max_cost = request.max_cost or saved.max_cost
    record.prices, record.on_plan = settings.config.prices, is_on_plan(saved.flags)
    record.jobs = request.jobs or record.jobs
    if (shown := [masker(settings)(inert(check)) for check in checks]) != record.checks:
        record.checks, record.passed_trees = shown, []
    settings = settings_of(saved)
    settings.require_trust()
    adopt_filters(saved.branch, saved, settings.config)  # for when the batch lands
    return settings


def _require_branch(saved: SavedBatch, record: BatchRecord) -> None:
    git, ref = saved.branch.project_git(), f"refs/heads/{saved.branch.branch}"
    if record.progress == 1 or commit_of(git, ref):
        return
    if record.counts[TaskState.DONE]:
        raise HiCodexError(
            f"The branch {record.branch}, which held the finished tasks, is gone. Restore it, or "
            "tick the tasks whose work you have and start a new batch."
        )
    git.run("update-ref", "-m", "hi-codex batch", ref, saved.branch.base, "")


def _left_behind(saved: SavedBatch, plan: Path) -> list[str]:
    root, plan = Path(saved.branch.project), plan.resolve()
    paths = [path for path in uncommitted(saved.branch.project_git()) if root / path != plan]
    problem = "The batch starts from HEAD, so your uncommitted work is left behind"
    return [f"{problem} ({plural(len(paths), 'path')}): {some_paths(paths)}"] if paths else []
