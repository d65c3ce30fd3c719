"""Plans whose tasks are sections, as ralphex writes them. The tasks run one after another."""

import re

import msgspec

from hi_codex.batch.plans import marks
from hi_codex.batch.plans.boxes import Boxes, is_legend, of_title
from hi_codex.batch.plans.draft import Draft, Edit, Status, Warnings
from hi_codex.batch.plans.labels import Kind, split_title
from hi_codex.batch.plans.lines import Heading, Line, text_of, under
from hi_codex.text import one_line

_TASK_HEADING = re.compile(
    r"\W{0,8}?(?P<struck>~~)?\W{0,4}?(?:\d[\d.]*\s+)?(?:Task|Iteration|Story|Tarea|Tarefa|Aufgabe"
    r"|Tâche|Задача|任务|タスク)(?:(?:\s+|(?=\d))#?(?P<id>(?-i:[A-Z]{0,9}-?\d(?:[\w.-]{0,20}\w)?"
    r"|[A-Z](?:\s?[-+−]\s?\d{1,2}|\.\d+)?|[IVX]+|n(?:[-+]\d)?)|one|two|three|four|five|six|seven"
    r"|eight|nine|ten|final|last)\b)?\**"
    r"(?P<gap>\s*[:：]|\.?\s+[-–—]+\s|\s*[–—]|[.)]\s|\s+(?=\W)|\.?$|(?P<bare>\s))(?P<title>.*)",
    re.IGNORECASE,
)
_BY_HAND_HEADING = re.compile(r"\W*post-completion\b", re.IGNORECASE)
_STATUS_LINE = re.compile(rf"\W*(?i:status)[*_]*[:：][^\w\[]*\[?({marks.STATUS_WORD})\b")


class TaskSection(msgspec.Struct):
    heading: Heading
    label: str
    title: str
    is_sure: bool  # unlike "Task 1 notes" or "API-2: Errors", which are tasks only with boxes
    lines: list[Line] = []


def task_sections(lines: list[Line]) -> list[TaskSection]:
    """Find the sections that are tasks. There are none if the plan's tasks are its items."""
    sections: list[TaskSection] = []
    level = 0  # of the heading of the task being read
    for line in lines:
        if line.heading and line.heading.level <= level:
            level = 0
        if line.heading and (found := _as_task(line.heading)):
            # A heading that may be a task's gives way to those under it that surely are.
            if level and found.is_sure and not sections[-1].is_sure:
                level = 0
                sections.pop()
            if not level:
                level = line.heading.level
                sections.append(found)
        if level:
            sections[-1].lines.append(line)
    sections = [one for one in sections if one.is_sure or any(line.item for line in one.lines)]
    inside = {line.number for one in sections for line in one.lines if line.item}
    outside = [line.item for line in lines if line.item and line.number not in inside]
    if not any(one.is_sure for one in sections):
        return sections if len(sections) > 1 and len(inside) > len(outside) else []
    # A numbered checklist may keep the ticks, while sections without boxes only give details.
    listed = {split_title(item.title).label or item.number for item in outside}
    is_detail = not inside and all(one.label in listed for one in sections)
    return [] if is_detail else sections


def read_sections(
    sections: list[TaskSection], lines: list[Line], boxes: Boxes, warnings: Warnings
) -> tuple[str, dict[Draft, list[Line]]]:
    """Return the preamble, and the tasks with their lines."""
    own = {line.number for section in sections for line in section.lines}
    shared = [
        line
        for line, by_hand in under(_BY_HAND_HEADING, lines)
        if not by_hand and line.number not in own
    ]
    for line, item in boxes.open_among(shared):
        if not is_legend(item) and not item.title.startswith("`"):
            warnings.add(
                line.number, "This box is in no task's section, so it is read as text and not done."
            )
    above = _headings_above(lines)
    tasks = {}
    for stage, section in enumerate(sections):
        draft = _draft(section, above[section.lines[0].number], boxes, warnings)
        draft.stage, tasks[draft] = stage, section.lines
    return text_of(shared), tasks


def _as_task(heading: Heading) -> TaskSection | None:
    found = _TASK_HEADING.match(heading.title)
    if found and (found["id"] or found["gap"].strip() in (":", "：")):
        label = re.sub(r"\s", "", found["id"] or "")
        title = (found["struck"] or "") + found["title"].strip(" *#")
        return TaskSection(heading, label, title, bool(label and not found["bare"]))
    own = split_title(heading.title)
    if heading.item or (heading.level > 1 and own.kind in (Kind.SPEC_KIT, Kind.NAME)):
        return TaskSection(heading, own.label, own.rest, bool(heading.item))
    return None


def _headings_above(lines: list[Line]) -> dict[int, list[str]]:
    path: list[Heading] = []
    above = {}
    for line in lines:
        if line.heading:
            path = [one for one in path if one.level < line.heading.level]
            above[line.number] = [one.title for one in path]
            path.append(line.heading)
    return above


def _draft(section: TaskSection, above: list[str], boxes: Boxes, warnings: Warnings) -> Draft:
    first, steps = section.lines[0], boxes.open_among(section.lines)
    status = _status(section, boxes, warnings)
    if status is Status.OPEN and (not_now := next(filter(marks.is_not_for_now, above), "")):
        status = Status.LEFT_OUT
        warnings.add(
            first.number, f'The task stands under "{one_line(not_now, 40)}", so it is left out.'
        )
    ticks = [edit for step in steps for edit in boxes.tick(*step)]
    if section.heading.item:
        ticks += boxes.tick(first, section.heading.item)
    if stated := _stated(section):
        line, word = stated
        done = "DONE" if word[1].isupper() else "Done" if word[1][0].isupper() else "done"
        ticks.append(Edit(line.start + word.start(1), line.start + word.end(1), done))
    end = first.start + len(first.raw.rstrip())
    title = marks.without_done(section.title) or marks.without_done(section.heading.title)
    subheadings = (_as_task(line.heading) for line in section.lines[1:] if line.heading)
    return Draft(
        title=title,
        line=first.number,
        text=text_of(section.lines),
        status=status,
        label=section.label,
        written_title=title,
        heading=above[-1] if above else "",
        parts=[one.label for one in subheadings if one],
        open_steps=[item.title for _, item in steps],
        ticks=ticks or [Edit(end, end, " (done)")],
    )


def _stated(section: TaskSection) -> tuple[Line, re.Match[str]] | None:
    """Find a line such as `**Status:** pending` before the section's first box or subheading."""
    for line in section.lines[1:]:
        if line.item or line.heading or line.fenced:
            break
        if found := _STATUS_LINE.match(line.raw):
            return line, found
    return None


def _status(section: TaskSection, boxes: Boxes, warnings: Warnings) -> Status:
    first, heading = section.lines[0], section.heading
    steps = [(line, line.item) for line in section.lines if line.item]
    of_steps = {boxes.status(*step, warn=False) for step in steps}
    stated = _stated(section)
    said = {marks.status_of_word(stated[1][1])} if stated else set()
    if heading.item:
        said.add(boxes.status(first, heading.item))
    if Status.DONE in said or marks.says_done(heading.title):
        if Status.OPEN in of_steps:
            doubt = "This task says that it is done, though a box in it is open. It counts as done."
            warnings.add(first.number, doubt)
        return Status.DONE
    if steps and Status.OPEN not in of_steps:
        for step in steps:  # a doubtful mark matters only where it could keep the task open
            boxes.status(*step)
        return Status.DONE if Status.DONE in of_steps else Status.LEFT_OUT
    if Status.LEFT_OUT in said:
        return Status.LEFT_OUT
    status, doubt = of_title(section.title)
    if doubt:
        warnings.add(first.number, doubt)
    return status
