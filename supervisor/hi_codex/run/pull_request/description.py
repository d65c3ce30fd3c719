"""Reading the records and the log from which a job is described. These functions block."""

from hi_codex.github.body import Description
from hi_codex.records.batch_record import BatchRecord, TaskState
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import run_store
from hi_codex.run.pull_request import wording
from hi_codex.workspace.subjects import recent_subjects
from hi_codex.workspace.worktrees import Worktree


def describe_run(record: RunRecord, worktree: Worktree, *, is_finished: bool) -> Description:
    log = recent_subjects(worktree.project_git(), worktree.base)
    described = wording.of_run(record, log, is_finished=is_finished)
    return wording.cleaned(described, worktree.without_paths)


def describe_batch(record: BatchRecord, branch: Worktree) -> Description:
    done = {one.id: one.run for one in record.tasks if one.run and one.state is TaskState.DONE}
    saved = {task: run_store.load(run) for task, run in done.items() if run_store.exists(run)}
    log = recent_subjects(branch.project_git(), branch.base)
    described = wording.of_batch(record, {task: one.record for task, one in saved.items()}, log)
    return wording.cleaned(described, branch.without_paths)
