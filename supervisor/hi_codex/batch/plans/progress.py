"""Finding a batch's tasks in its plan as that is now, and ticking them there."""

from collections.abc import Collection
from typing import NamedTuple

from hi_codex.batch.plans.draft import Draft, Edit, PlanError, Status
from hi_codex.batch.plans.identity import match, titles_and_traits
from hi_codex.batch.plans.json_forms import find_json_tasks, is_json, tag_heading
from hi_codex.batch.plans.markdown import find_markdown_tasks
from hi_codex.batch.plans.plan import Plan
from hi_codex.records.saved_batch import SavedBatch


class Ticked(NamedTuple):
    data: bytes
    ticked: list[str]  # the ids, in the batch, of the tasks that were open until now
    missed: list[str]  # of those that are gone, reworded, called off, or hard to tell from another


def find_again(plan: Plan, saved: SavedBatch, ids: Collection[str]) -> dict[str, str]:
    """Map the `ids` of an earlier batch to the ids that the same tasks have in `plan`."""
    if not _has_tag(saved, plan.tag):
        return {}
    present = {place: task.traits for place, task in enumerate(plan.tasks)}
    found = match(present, saved.titles, saved.texts, ids)
    return {task_id: plan.tasks[place].id for task_id, place in found.items()}


def tick(data: bytes, saved: SavedBatch, ids: Collection[str]) -> Ticked:
    """Tick the batch's tasks with these `ids` in the plan's present bytes, and change no other.

    If the plan can no longer be read, every task is missed.
    """
    whole = data.decode(errors="surrogateescape")
    text = whole.removeprefix("\ufeff")
    drafts = _drafts(text, saved)
    present = {place: traits for place, (_, traits) in enumerate(titles_and_traits(drafts))}
    found = match(present, saved.titles, saved.texts, ids)
    edits: list[Edit] = []
    ticked, missed = [], []
    for task_id in ids:
        draft = drafts[found[task_id]] if task_id in found else None
        if draft and draft.status is Status.OPEN and draft.ticks:
            ticked.append(task_id)
            edits += draft.ticks
        elif not (draft and draft.status is Status.DONE):
            missed.append(task_id)
    pieces, reached = [whole[: len(whole) - len(text)]], 0
    for edit in sorted(set(edits)):
        pieces += text[reached : edit.start], edit.text
        reached = edit.end
    return Ticked(
        "".join([*pieces, text[reached:]]).encode(errors="surrogateescape"), ticked, missed
    )


def _drafts(text: str, saved: SavedBatch) -> list[Draft]:
    try:
        if not is_json(text):
            return find_markdown_tasks(text)
        by_tag = find_json_tasks(text)
    except PlanError:
        return []
    return next((drafts for tag, drafts in by_tag.items() if _has_tag(saved, tag)), [])


def _has_tag(saved: SavedBatch, tag: str) -> bool:
    """Taskmaster copies tasks from tag to tag, so a title means nothing in another tag."""
    return not tag or saved.preamble.partition("\n")[0] == tag_heading(tag)
