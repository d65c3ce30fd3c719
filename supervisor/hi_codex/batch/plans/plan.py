"""Parsing a plan, in Markdown or in JSON."""

import msgspec

from hi_codex.batch.plans.draft import PlanError, Status, Warnings
from hi_codex.batch.plans.identity import Traits, titles_and_traits
from hi_codex.batch.plans.json_forms import is_json, read_json
from hi_codex.batch.plans.markdown import read_markdown
from hi_codex.batch.plans.order import dependencies_of, leave_out_dependents
from hi_codex.errors import HiCodexError


class PlanTask(msgspec.Struct, rename="camel", frozen=True):
    id: str
    title: str  # one line
    text: str  # as it was written, with its title
    depends_on: tuple[str, ...] = ()
    done: bool = False
    line: int = 0
    traits: Traits = Traits()


class Plan(msgspec.Struct, frozen=True):
    preamble: str  # what every task is told
    tasks: list[PlanTask]  # with the ticked ones, but without those that are called off
    checks: list[str]
    warnings: list[str] = []  # on the lines that could be read in two ways, to show before any work
    tag: str = ""  # of Taskmaster's


def parse_plan(text: str, name: str = "The plan", *, tag: str = "") -> Plan:
    """Return a plan that has a task to do, and whose dependencies are known and form no circle.

    `tag` is Taskmaster's current tag, if that is known.
    """
    warnings = Warnings()
    try:
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise PlanError(line, "This has a NUL character, so it is not text. Save it as UTF-8.")
        in_json = is_json(text) or name.lower().endswith(".json")
        reading = read_json(text, tag, warnings) if in_json else read_markdown(text, warnings)
        leave_out_dependents(drafts := reading.drafts, warnings)
        waits = dependencies_of(drafts)
    except PlanError as error:
        raise HiCodexError(f"{name}:{error.line}: {error}") from None
    statuses = {draft.status for draft in drafts}
    if Status.OPEN not in statuses:
        why = "ticked or left out" if Status.LEFT_OUT in statuses else "ticked"
        how = (
            " Write each as `- [ ] what to do`, or as a section headed `### Task 1: what to do`, "
            "outside any code block."
        )
        problem = (
            f"{name} has no task left to do, because every one is {why}."
            if drafts
            else f"{name} has no task.{'' if in_json else how}"
        )
        raise HiCodexError("\n".join([problem, *warnings.sentences(name)]))
    in_file = sorted(drafts, key=lambda draft: draft.line)
    described = dict(zip(in_file, titles_and_traits(in_file), strict=True))
    tasks = []
    for draft in drafts:
        (title, traits), text = described[draft], draft.text
        if draft.section_text:
            text += f"\n\nIn the plan, this task stands under:\n\n{draft.section_text}"
        if draft.status is not Status.LEFT_OUT:
            done = draft.status is Status.DONE
            tasks.append(PlanTask(draft.id, title, text, waits[draft.id], done, draft.line, traits))
    return Plan(reading.preamble, tasks, reading.checks, warnings.sentences(name), reading.tag)
