"""Reading a Markdown plan, whether its tasks are items or sections."""

import re

from hi_codex.batch.plans.boxes import Boxes
from hi_codex.batch.plans.checklist import is_spec_kit, read_checklist
from hi_codex.batch.plans.checks import find_checks
from hi_codex.batch.plans.draft import Draft, Reading, Warnings
from hi_codex.batch.plans.labels import give_ids
from hi_codex.batch.plans.lines import Line, lines_of
from hi_codex.batch.plans.order import require_usable_ids
from hi_codex.batch.plans.references import name_dependencies
from hi_codex.batch.plans.sections import read_sections, task_sections

_STRAY_BOX = re.compile(r"[^`>~]*(?:\|\s*(?:- )?|\*\*|^\s*[-*+] \W*)(?:\[ \]|[☐⬜🔲])")


def find_markdown_tasks(text: str) -> list[Draft]:
    """Find the tasks alone, which works even if their order or the checks would be refused."""
    return list(_tasks(list(lines_of(text)), Warnings())[1])


def read_markdown(text: str, warnings: Warnings) -> Reading:
    lines = list(lines_of(text))
    preamble, tasks, is_checklist = _tasks(lines, warnings)
    require_usable_ids(drafts := list(tasks))
    in_tasks = {line.number for own in tasks.values() for line in own}
    prose = [line for line in lines if line.number not in in_tasks]
    if name_dependencies(tasks, prose, warnings) and is_checklist:
        for draft in drafts:  # each says what it waits for, so the numbers need imply nothing
            draft.stage = 0
    for line in prose:
        if not (line.fenced or line.item) and _STRAY_BOX.match(line.text):
            reason = "This box does not start a list item, so it is no task. Write `- [ ] TASK`."
            warnings.add(line.number, reason)
    return Reading(preamble, drafts, find_checks(lines, in_tasks, warnings))


def _tasks(lines: list[Line], warnings: Warnings) -> tuple[str, dict[Draft, list[Line]], bool]:
    """Return the preamble, the tasks with their lines, and whether the plan is a checklist."""
    boxes, spec_kit = Boxes(lines, warnings), is_spec_kit(lines)
    if sections := [] if spec_kit else task_sections(lines):
        preamble, tasks = read_sections(sections, lines, boxes, warnings)
    else:
        preamble, tasks = read_checklist(lines, boxes, warnings, spec_kit=spec_kit)
    give_ids(list(tasks))
    return preamble, tasks, not (spec_kit or sections)
