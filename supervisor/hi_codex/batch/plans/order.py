"""Which tasks each task waits for: those that its form implies, and those that it names."""

import graphlib
import itertools

from hi_codex.batch.plans.draft import Draft, PlanError, Status, Warnings
from hi_codex.text import one_line

MAX_TASKS = 5000
MAX_DEPENDENCIES = 1_000_000


def require_usable_ids(drafts: list[Draft]) -> None:
    if len(drafts) > MAX_TASKS:
        problem = f"The plan has more than {MAX_TASKS:,} tasks. Split it."
        raise PlanError(drafts[MAX_TASKS].line, problem)
    seen: dict[str, Draft] = {}
    for draft in drafts:
        if (first := seen.setdefault(draft.id.upper(), draft)) is not draft:
            raise PlanError(
                draft.line,
                f"The id {draft.id} is already used on line {first.line}. "
                "Give each task an id of its own.",
            )


def too_many(draft: Draft) -> PlanError:
    problem = f"The plan has more than {MAX_DEPENDENCIES:,} dependencies. Split it."
    return PlanError(draft.line, problem)


def leave_out_dependents(drafts: list[Draft], warnings: Warnings) -> None:
    """A task that names one that will not be done cannot be done either."""
    dependents: dict[Draft, list[Draft]] = {}
    for draft in drafts:
        for other in draft.named:
            dependents.setdefault(other, []).append(draft)
    left_out = [draft for draft in drafts if draft.status is Status.LEFT_OUT]
    for other in left_out:  # which grows meanwhile
        for draft in dependents.get(other, ()):
            if draft.status is Status.OPEN:
                draft.status = Status.LEFT_OUT
                left_out.append(draft)
                reason = f"This task depends on task {other.id}, which is left out, so it is too."
                warnings.add(draft.line, reason)


def dependencies_of(drafts: list[Draft]) -> dict[str, tuple[str, ...]]:
    """Map each task's id to the ids of the tasks that it waits for.

    A ticked task waits for nothing, and only a task that names it waits for it.
    """
    waits: dict[str, tuple[str, ...]] = {draft.id: () for draft in drafts}
    before: tuple[str, ...] = ()
    total = 0
    to_do = (draft for draft in drafts if draft.status is Status.OPEN)
    for _, group in itertools.groupby(to_do, lambda draft: draft.stage):
        stage = list(group)
        for draft in stage:
            named = (other.id for other in sorted(draft.named, key=lambda other: other.line))
            waits[draft.id] = tuple(dict.fromkeys(itertools.chain(before, named)))
            total += len(waits[draft.id])
            if total > MAX_DEPENDENCIES:
                raise too_many(draft)
        before = tuple(draft.id for draft in stage)
    _refuse_circle(waits, drafts)
    return waits


def _refuse_circle(waits: dict[str, tuple[str, ...]], drafts: list[Draft]) -> None:
    try:
        graphlib.TopologicalSorter(waits).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        first = next(draft for draft in drafts if draft.id in circle)
        at = circle.index(first.id)
        chain = one_line(" → ".join(circle[at:-1] + circle[: at + 1]), 200)
        implied = " In this form of plan, a task also waits for those above it."
        raise PlanError(
            first.line,
            f"These tasks wait for each other in a circle: {chain}."
            f"{implied if drafts[-1].stage else ''} Remove one of the dependencies.",
        ) from None
