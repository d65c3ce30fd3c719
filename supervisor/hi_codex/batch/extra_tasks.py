"""The tasks that no plan has: mending a merge with the target, and following a pull request.

A batch has no session of its own, so each of these is an ordinary task, with an ordinary run.
"""

from msgspec.structs import replace

from hi_codex.batch.opening import OpenedBatch
from hi_codex.records.batch_record import BatchRecord, TaskRecord, TaskState
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.store import batch_store, run_store
from hi_codex.run.changes.branches import Branch
from hi_codex.run.launch import opening
from hi_codex.run.launch.opened import Opened
from hi_codex.run.turns.messages import merged_for_agent
from hi_codex.status.actions import has_work
from hi_codex.text import first_of, printable
from hi_codex.workspace.commits import merge_ref
from hi_codex.workspace.rewriting import sign

_MOST_TITLES = 200


def add_hand_back(saved: SavedBatch, record: BatchRecord) -> None:
    """Add a task that merges the target, unless an earlier one has yet to finish."""
    earlier = [task for task in record.tasks if task.role == "hand-back"]
    if all(task.state is TaskState.DONE for task in earlier):
        title = f"Merge {record.target} into the batch's branch"
        _add(saved, record, TaskRecord(id="hand-back", title=title, role="hand-back"))


def begin_hand_back(saved: SavedBatch, opened: Opened) -> str:
    """Merge the target into the task's worktree, and return the task's goal."""
    worktree, target = opened.state.saved.worktree, saved.branch.target
    assert worktree
    conflicts = [printable(path) for path in merge_ref(worktree, f"refs/heads/{target}")]
    return f"Merge {target} into this branch.\n\n{merged_for_agent(target, conflicts)}"


def due_pull_request_task(opened: OpenedBatch, *, again: bool) -> TaskRecord | None:
    """Return the task if the branch has work to publish, or if a person asks to follow `again`."""
    saved, record, pull = opened.saved, opened.record, opened.record.pull_request
    if not (saved.publication and has_work(record)):
        return None
    if pull and not (pull.is_open and (again or pull.pushed != saved.branch.tip())):
        return None
    if task := next((one for one in record.tasks if one.role == "pull-request"), None):
        return task if task.state is TaskState.DONE else None
    title = "Open the pull request and follow it"
    return _add(saved, record, TaskRecord(id="pull-request", title=title, role="pull-request"))


def sign_branch(saved: SavedBatch) -> None:
    """Sign the branch's commits now, since they cannot change once a task's branch has them."""
    if tip := saved.branch.tip():
        sign(saved.branch, tip)


def begin_pull_request(batch: OpenedBatch, opened: Opened, earlier_run: str | None) -> None:
    """Let the run publish the batch. It takes a turn only if CI or a reviewer asks for one."""
    saved, tasks = batch.saved, batch.record.tasks
    assert saved.publication
    earlier = run_store.load(earlier_run) if earlier_run and run_store.exists(earlier_run) else None
    handled = earlier.publication.handled if earlier and earlier.publication else []
    done = [f"- {one.title}" for one in tasks if one.role == "task" and one.state is TaskState.DONE]
    goal = (
        "Mend what CI and the reviewers find in the batch's pull request.\n\n"
        "Other sessions have done these tasks on its branch:\n\n"
    )
    publication = replace(saved.publication, batch_branch=saved.branch.branch, handled=handled)
    opening.permit_publication(opened, publication, goal + "\n".join(first_of(done, _MOST_TITLES)))


def publish_unfinished(opened: OpenedBatch) -> PullRequest | None:
    """Open a draft for a batch whose budget is spent, which leaves no time to follow it."""
    saved, record, settings = opened.saved, opened.record, opened.settings
    if not (saved.publication and has_work(record) and (tip := saved.branch.tip())):
        return None
    from hi_codex.github.client import GitHub
    from hi_codex.github.pulls import find_pull_request
    from hi_codex.run.pull_request import publishing
    from hi_codex.run.pull_request.description import describe_batch

    destination, name = saved.publication.destination, saved.branch.branch
    github = GitHub(saved.branch.project_git().directory, destination.repository)
    if find_pull_request(github, destination, name):
        return None
    push = publishing.plan_agreed(saved.branch, saved.publication, tip, name)
    where = (Branch(saved.branch, owner=saved), github, destination, push, None)
    description = describe_batch(record, saved.branch)
    return publishing.publish(*where, description, settings, lambda: settings)[0]


def _add(saved: SavedBatch, record: BatchRecord, task: TaskRecord) -> TaskRecord:
    name, taken = task.id, {one.id for one in record.tasks}
    names = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    task.id = next(one for one in names if one not in taken)
    saved.titles[task.id] = saved.texts[task.id] = task.title
    batch_store.save(saved)
    record.tasks.append(task)
    batch_store.save_task(saved.id, task)
    return task
