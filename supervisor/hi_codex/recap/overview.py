"""What happened and how far the work has come, in a few lines. Code counts the steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from hi_codex.recap.facts import Facts, Gap
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import code, plain
from hi_codex.recap.narrative import POINT_CHARACTERS, NarratedTask, Narrative
from hi_codex.text import one_line

_CELLS = 10
_MOST_FILES = 8
_MOST_STEPS = 4  # how many are named in one line
_MOST_NEXT_STEPS = 2
_STEP_CHARACTERS = 120
_SIGNS = {"changed": "~", "added": "+", "deleted": "-"}
_GAPS = {
    "unknown": "records of a kind that hi-codex does not know ({count:,})",
    "damaged": "records that cannot be read ({count:,})",
    "cell": "cells of code that may have run other commands than those counted ({count:,})",
    "missing": "the file with the start of the session is gone",
}


@dataclass(frozen=True)
class Overview:
    """An overview's lines of Markdown. A list is empty if there is nothing to say."""

    tasks: list[str]
    blockers: list[str]
    files: list[str]
    decisions: list[str]
    pressure: str
    done: list[str]
    todo: list[str]
    next_steps: list[str]
    pitfalls: list[str]
    incompleteness: list[str]


def overview(
    facts: Facts,
    narrative: Narrative,
    tr: Language,
    obstacles: Sequence[str] = (),
    *,
    whole: bool = False,
) -> Overview:
    """Build the overview. `obstacles` are the blockers that code has found, as Markdown.

    A line names its first few items and counts the others, unless the overview is to be `whole`.
    """

    def short(texts: Sequence[str], most: int = _STEP_CHARACTERS) -> list[str]:
        limit = POINT_CHARACTERS if whole else most
        return [plain(one_line(text, limit)) for text in texts if text.strip()]

    def line(label: str, items: Sequence[str], most: int = _MOST_STEPS) -> list[str]:
        return [f"{label}: {listed(items, len(items) if whole else most, tr)}"] if items else []

    tasks = _tasks(facts, narrative)
    done = [step for task in tasks for step in task.done]
    todo = [step for task in tasks for step in task.todo]
    itemized = [*done, *todo] != [tasks[0].name]  # else its bar says it all
    # These may be the counted steps in other words, so they are shown and not counted.
    also_done = [step for task in narrative.tasks for step in task.done if step not in done]
    told_open = [*(step for task in narrative.tasks for step in task.todo), *narrative.todos]
    also_todo = [step for step in dict.fromkeys(told_open) if step not in todo]
    blockers = [*short(narrative.blockers or [facts.failure]), *obstacles]
    upcoming = short(narrative.next_steps or todo[:1]) or [
        tr("clear a blocker ({blocker})", blocker=blocker) for blocker in blockers[:1]
    ]
    files = [f"{_SIGNS[change.kind]}{code(change.path, 60)}" for change in facts.files]
    return Overview(
        tasks=[" ".join([*_bar(task), *short([task.name], 80)]) for task in tasks],
        blockers=line(tr("Blockers"), blockers),
        files=line(tr("Files"), files, _MOST_FILES),
        decisions=[f"{tr('Decision')}: {plain(each)}" for each in decisions(facts, narrative)],
        pressure=tr(
            "{turns}, pressure {colour} ({share:.0%} to do)",
            turns=tr("1 turn") if facts.turns == 1 else tr("{count} turns", count=facts.turns),
            share=(share := len(todo) / (len(done) + len(todo))),
            colour=tr("green") if share < 0.5 else tr("yellow") if share <= 0.8 else tr("red"),
        ),
        done=line(tr("Done"), short(done) * itemized) + line(tr("Also done"), short(also_done)),
        todo=line(tr("To do"), short(todo) * itemized) + line(tr("Also to do"), short(also_todo)),
        next_steps=line(tr("Next"), upcoming, _MOST_NEXT_STEPS),
        pitfalls=line(tr("Pitfalls"), short(narrative.pitfalls, POINT_CHARACTERS)),
        incompleteness=incompleteness(facts.gaps, tr),
    )


def decisions(facts: Facts, narrative: Narrative) -> list[str]:
    """List the decisions, with the user's own choices first."""
    return [*map(str, facts.choices), *narrative.decisions]


def incompleteness(gaps: Sequence[Gap], tr: Language) -> list[str]:
    """Return a line of Markdown if some work may be missing, and otherwise an empty list."""
    reasons = "; ".join(
        tr(_GAPS[gap.cause], count=gap.count) + (gap.kind and f": {code(gap.kind)}") for gap in gaps
    )
    return [tr("Some of the work may be missing here: {why}.", why=reasons)] if gaps else []


def listed(items: Sequence[str], most: int, tr: Language) -> str:
    more = [tr("{count} more", count=len(items) - most)] if len(items) > most else []
    return "; ".join([*items[:most], *more])


def _tasks(facts: Facts, narrative: Narrative) -> list[NarratedTask]:
    """List the tasks. The first has the steps of the plan, the narrative or the requests."""
    main, *others = narrative.tasks or [NarratedTask(next(iter(facts.requests), ""))]
    if facts.plan:
        done = [step.text for step in facts.plan if step.done]
        todo = [step.text for step in facts.plan if not step.done]
    elif main.done or main.todo:
        done, todo = main.done, main.todo
    else:
        requests = facts.requests or [facts.last_reply]
        answered = len(requests) - (facts.outcome != "completed")
        done, todo = requests[:answered], requests[answered:]
    if not todo and not any(task.todo for task in others):
        todo = narrative.todos
    return [NarratedTask(main.name, done, todo), *others]


def _bar(task: NarratedTask) -> list[str]:
    done, known = len(task.done), len(task.done) + len(task.todo)
    if not known:
        return []
    filled = _CELLS * done // known  # so that only finished work fills it
    return ["█" * filled + "░" * (_CELLS - filled), f"{done}/{known}"]
