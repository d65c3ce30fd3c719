"""Parsing a plan: a Markdown checklist, a plan of ralphex's, or spec-kit's `tasks.md`."""

import msgspec

from hi_codex.batch.plans.forms import find_checks, find_tasks
from hi_codex.batch.plans.lines import PlanError, lines_of
from hi_codex.batch.plans.order import dependencies_of
from hi_codex.errors import HiCodexError
from hi_codex.text import inert, one_line

MAX_TASKS = 5000
_MAX_TITLE = 200


class PlanTask(msgspec.Struct, rename="camel", frozen=True):
    id: str
    title: str  # one line
    text: str  # as it was written, with its title
    depends_on: tuple[str, ...] = ()
    done: bool = False
    line: int = 0


class Plan(msgspec.Struct, frozen=True):
    preamble: str  # what every task is told
    tasks: list[PlanTask]  # in the order of the file, with the ticked ones
    checks: list[str]


def parse_plan(text: str, name: str = "The plan") -> Plan:
    """Return a plan that has a task to do, and whose dependencies are known and form no circle."""
    try:
        plan = _parse(text)
    except PlanError as error:
        raise HiCodexError(f"{name}:{error.line}: {error}") from None
    if not plan.tasks:
        raise HiCodexError(
            f"{name} has no task. Write each as `- [ ] what to do`, or as a section headed "
            "`### Task 1: what to do`, outside any code block."
        )
    if all(task.done for task in plan.tasks):
        raise HiCodexError(f"{name} has no task left to do, because every one is ticked.")
    return plan


def _parse(text: str) -> Plan:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise PlanError(line, "This has a NUL character, so it is not text. Save it as UTF-8.")
    lines = list(lines_of(inert(text)))
    preamble, drafts = find_tasks(lines)
    if len(drafts) > MAX_TASKS:
        problem = f"The plan has more than {MAX_TASKS:,} tasks. Split it."
        raise PlanError(drafts[MAX_TASKS].line, problem)
    waits = dependencies_of(drafts)
    tasks = [
        PlanTask(
            draft.id,
            one_line(draft.title, _MAX_TITLE) or draft.id,
            draft.text,
            waits[draft.id],
            draft.done,
            draft.line,
        )
        for draft in drafts
    ]
    return Plan(preamble, tasks, find_checks(lines))
