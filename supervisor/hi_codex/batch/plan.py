"""Reading a plan: a Markdown checklist, a plan of ralphex's, or spec-kit's `tasks.md`."""

import io
from pathlib import Path

import msgspec

from hi_codex.batch.plan_forms import find_checks, find_tasks
from hi_codex.batch.plan_lines import PlanError, lines_of
from hi_codex.batch.plan_order import dependencies_of
from hi_codex.errors import HiCodexError
from hi_codex.files import open_regular
from hi_codex.text import inert, one_line

MAX_BYTES = 1_000_000
MAX_TASKS = 5000
_MAX_TITLE = 200


class Task(msgspec.Struct, rename="camel", frozen=True):
    id: str
    title: str  # one line
    text: str  # as it was written, with its title
    depends_on: tuple[str, ...] = ()
    done: bool = False
    line: int = 0


class Plan(msgspec.Struct, frozen=True):
    preamble: str  # what every task is told
    tasks: list[Task]  # in the order of the file, with the ticked ones
    checks: list[str]


def read_plan(path: Path) -> Plan:
    """At least one task is still to do, and the dependencies are known ids without a circle."""
    try:
        with open_regular(path) as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise HiCodexError(f"The plan {path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise HiCodexError(f"The plan {path} is larger than {MAX_BYTES:,} bytes. Split it.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HiCodexError(f"{path}:{line}: This is not UTF-8. Save the plan as UTF-8.") from None
    return parse_plan(text, str(path))


def parse_plan(text: str, name: str = "The plan") -> Plan:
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
        Task(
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
