"""From a plan to the tasks that a batch will do, in their order. Nothing here does I/O."""

from collections.abc import Sequence

from msgspec.structs import replace

from hi_codex.batch import schedule
from hi_codex.batch.plans.plan import Plan, Task
from hi_codex.errors import HiCodexError
from hi_codex.records.batch_record import TaskRecord
from hi_codex.text import one_line


def graph_of(tasks: Sequence[Task | TaskRecord]) -> schedule.Graph:
    position = {task.id: number for number, task in enumerate(tasks)}
    return schedule.graph_of([[position[other] for other in task.depends_on] for task in tasks])


def tasks_to_do(plan: Plan, only: Sequence[str] = ()) -> list[Task]:
    """The unticked tasks, or those of them in `only`. Each depends only on others in the list."""
    chosen = _named(plan, only) if only else {task.id for task in plan.tasks}
    tasks, stands_for = [], dict[str, tuple[str, ...]]()
    for task in (plan.tasks[number] for number in schedule.order(graph_of(plan.tasks))):
        needed = tuple(dict.fromkeys(one for other in task.depends_on for one in stands_for[other]))
        if task.id in chosen and not task.done:
            tasks.append(replace(task, depends_on=needed))
            stands_for[task.id] = (task.id,)
        else:  # leaving a task out must not undo the order of those around it
            stands_for[task.id] = needed
    return tasks


def unmet_dependencies(plan: Plan, tasks: Sequence[Task]) -> list[str]:
    """The unticked tasks that are left out although one of `tasks` depends on them."""
    chosen = {task.id for task in tasks}
    needed = {other for task in plan.tasks if task.id in chosen for other in task.depends_on}
    return [one.id for one in plan.tasks if one.id in needed and not (one.done or one.id in chosen)]


def _named(plan: Plan, names: Sequence[str]) -> set[str]:
    ids = {task.id.casefold(): task.id for task in plan.tasks}
    for name in names:
        if name.casefold() not in ids:
            raise HiCodexError(
                f'--only: the plan has no task "{one_line(name)}". --dry-run lists the ids.'
            )
    return {ids[name.casefold()] for name in names}
