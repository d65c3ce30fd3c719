"""Which tasks may start. Nothing here does I/O or changes its arguments.

A task is its position in the plan, and a set of tasks is an integer with those bits set. A step
therefore looks only at the task that changed and at those that depend on it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple


class Graph(NamedTuple):
    needs: Sequence[int]  # for each task, the set that must be done first
    dependents: Sequence[Sequence[int]]


class Progress(NamedTuple):
    """A task that is in none of these sets is held, or waits for another."""

    ready: int = 0
    at_work: int = 0
    done: int = 0


def graph_of(dependencies: Sequence[Collection[int]]) -> Graph:
    dependents: list[list[int]] = [[] for _ in dependencies]
    for task, needed in enumerate(dependencies):
        for other in needed:
            dependents[other].append(task)
    return Graph([_set_of(needed) for needed in dependencies], dependents)


def begin(graph: Graph, *, done: Iterable[int] = (), held: Iterable[int] = ()) -> Progress:
    finished = _set_of(done)
    unblocked = _unblocked(graph, range(len(graph.needs)), finished)
    return Progress(ready=unblocked & ~finished & ~_set_of(held), done=finished)


def may_start(progress: Progress, jobs: int) -> list[int]:
    """The earliest tasks whose dependencies are all done, as many as there are free places."""
    free = max(0, jobs - progress.at_work.bit_count())
    return list(islice(_members(progress.ready), free))


def started(progress: Progress, task: int) -> Progress:
    """It was ready, or it was held and a person has set it going."""
    bit = 1 << task
    return Progress(progress.ready & ~bit, progress.at_work | bit, progress.done)


def held(progress: Progress, task: int) -> Progress:
    return progress._replace(at_work=progress.at_work & ~(1 << task))


def finished(graph: Graph, progress: Progress, task: int) -> Progress:
    done = progress.done | 1 << task
    ready = progress.ready | _unblocked(graph, graph.dependents[task], done)
    return Progress(ready, progress.at_work & ~done, done)


def order(graph: Graph) -> list[int]:
    """The order in which the tasks run when there is one place and nothing goes wrong."""
    progress, ordered = begin(graph), []
    while tasks := may_start(progress, 1):
        ordered += tasks
        progress = finished(graph, started(progress, tasks[0]), tasks[0])
    return ordered


def _unblocked(graph: Graph, tasks: Iterable[int], done: int) -> int:
    return _set_of(task for task in tasks if not graph.needs[task] & ~done)


def _set_of(tasks: Iterable[int]) -> int:
    return sum(1 << task for task in set(tasks))


def _members(tasks: int) -> Iterator[int]:
    while tasks:
        lowest = tasks & -tasks
        yield lowest.bit_length() - 1
        tasks ^= lowest
