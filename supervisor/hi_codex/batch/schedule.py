"""Which tasks a batch does, and which of them may start. Nothing here does I/O."""

import heapq
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter

from msgspec.structs import replace

from hi_codex.batch.plans.plan import Plan, PlanTask
from hi_codex.errors import HiCodexError
from hi_codex.records.batch_record import TaskRecord
from hi_codex.text import one_line


class Schedule:
    """The tasks that are ready to start. A task is named by its position in the plan."""

    def __init__(
        self,
        tasks: Sequence[PlanTask | TaskRecord],
        *,
        done: Collection[int] = (),
        held: Collection[int] = (),
    ) -> None:
        """A `held` task is never offered, but it can be finished like one that was."""
        position = {task.id: number for number, task in enumerate(tasks)}
        self._held, self._ready = held, list[int]()
        self._sorter = TopologicalSorter[int]()
        for number, task in enumerate(tasks):
            if number not in done:
                needed = (position[other] for other in task.depends_on)
                self._sorter.add(number, *(other for other in needed if other not in done))
        self._sorter.prepare()
        self._collect_ready()

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)

    def take(self, most: int) -> list[int]:
        """Take the earliest tasks whose dependencies are all done."""
        return [heapq.heappop(self._ready) for _ in range(min(most, len(self._ready)))]

    def finish(self, task: int) -> None:
        self._sorter.done(task)
        self._collect_ready()

    def _collect_ready(self) -> None:
        for task in self._sorter.get_ready():
            if task not in self._held:
                heapq.heappush(self._ready, task)


def in_order(tasks: Sequence[PlanTask]) -> list[PlanTask]:
    """Return the tasks as they run when one works at a time and nothing goes wrong."""
    schedule, ordered = Schedule(tasks), []
    while taken := schedule.take(1):
        ordered.append(tasks[taken[0]])
        schedule.finish(taken[0])
    return ordered


def tasks_to_do(plan: Plan, only: Sequence[str] = ()) -> list[PlanTask]:
    """Return the unticked tasks, or those in `only`. Each depends only on others in the list."""
    chosen = _named(plan, only) if only else {task.id for task in plan.tasks}
    tasks, stands_for = [], dict[str, tuple[str, ...]]()
    for task in in_order(plan.tasks):
        needed = tuple(dict.fromkeys(one for other in task.depends_on for one in stands_for[other]))
        if task.id in chosen and not task.done:
            tasks.append(replace(task, depends_on=needed))
            stands_for[task.id] = (task.id,)
        else:  # leaving a task out must not undo the order of those around it
            stands_for[task.id] = needed
    return tasks


def unmet_dependencies(plan: Plan, tasks: Sequence[PlanTask]) -> list[str]:
    """List the unticked tasks that are left out although one of `tasks` depends on them."""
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
