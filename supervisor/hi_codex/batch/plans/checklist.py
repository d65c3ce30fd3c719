"""Plans whose tasks are items with a box: checklists, and Kiro's, OpenSpec's and spec-kit's."""

import itertools
import re
from collections import Counter

import msgspec

from hi_codex.batch.plans import marks
from hi_codex.batch.plans.boxes import Boxes, is_legend
from hi_codex.batch.plans.checks import CHECKS_HEADING
from hi_codex.batch.plans.draft import Draft, Status, Warnings
from hi_codex.batch.plans.labels import Kind, Title, label_at_the_end, split_title
from hi_codex.batch.plans.lines import BULLET, Item, Line, text_of, under
from hi_codex.text import cut_middle, one_line

_MAX_SECTION_TEXT = 4000  # since each task of the section gets a copy
_BULLET = re.compile(rf"\s*{BULLET}\s")
_PHASE = re.compile(r"\W*(?:phase\b|阶段)", re.IGNORECASE)
_STEP = re.compile(
    r"\W*(?:\d{1,3}(?:\.\d+)*[.):、]\s*\D|\d+\.\d+\s|第.{1,3}(?:阶段|步)|(?:phase|fase|stage|step"
    r"|milestone|sprint|week|day|part|wave|chunk|этап|阶段|フェーズ|M(?=\d))\s*(?-i:\d|[A-Z]\b|[IVX]+\b))",
    re.IGNORECASE,
)
_FREELY = r"(?:in any order|in parallel|independent(?:ly)?(?: of each other)?)"
_ANY_ORDER = re.compile(
    r"(?:^\W*|[.:]\W+)(?:do )?(?:all |the |these )*(?:tasks|items|steps|these|they|them)"
    rf"(?: below| here)?(?: are| (?:can|may)(?: all)? (?:be \w+|run))? {_FREELY}\W*(?:\.|$)",
    re.IGNORECASE,
)
_ANY_ORDER_HEADING = re.compile(rf"\((?:parallel|any order|{_FREELY})\)", re.IGNORECASE)
_CRITERIA = re.compile(
    r"[\W\d]*(?:(?:success|acceptance|exit|completion) (?:criteria|metrics)|definition of done)",
    re.IGNORECASE,
)


class _Section(msgspec.Struct, eq=False):
    level: int
    title: str = ""
    lines: list[Line] = []  # its heading and prose, without those of its subsections


class _Entry(msgspec.Struct):
    item: Item
    title: Title
    lines: list[Line]
    path: tuple[_Section, ...]  # the sections around it
    step: int  # the line of the numbered heading, or the like, that it stands under
    parent: str  # the bullet without a box that it is indented under


def is_spec_kit(lines: list[Line]) -> bool:
    titles = (split_title(line.item.title) for line in lines if line.item)
    own = [title for title in titles if title.kind is Kind.SPEC_KIT]
    has_phases = any(line.heading and _PHASE.match(line.heading.title) for line in lines)
    return bool(own) and (has_phases or any(title.parallel for title in own))


def read_checklist(
    lines: list[Line], boxes: Boxes, warnings: Warnings, *, spec_kit: bool
) -> tuple[str, dict[Draft, list[Line]]]:
    """Return the preamble, and the tasks with their lines."""
    entries, prose = _entries(lines, boxes, warnings, spec_kit=spec_kit)
    drafts = [_draft(entry, boxes, warnings) for entry in entries]
    if spec_kit or _is_numbered(entries):
        _put_in_order(drafts, entries)
    in_sections = _share_sections(drafts, entries)
    # What follows spec-kit's last phase is advice on ordering, and it quotes other tasks.
    if spec_kit and drafts:
        prose = [line for line in prose if line.number < drafts[-1].line]
    preamble = text_of(line for line in prose if line.number not in in_sections)
    return preamble, {draft: entry.lines for draft, entry in zip(drafts, entries, strict=True)}


def _entries(
    lines: list[Line], boxes: Boxes, warnings: Warnings, *, spec_kit: bool
) -> tuple[list[_Entry], list[Line]]:
    """Split the lines into those of each task and the prose."""
    entries: list[_Entry] = []
    prose: list[Line] = []
    path = [_Section(0)]
    current: _Entry | None = None
    step, bullets = 0, list[Line]()
    criteria = _criteria(lines)
    for line, in_checks in under(CHECKS_HEADING, lines):
        if current and (
            not line.text.strip()
            or _continues(current.lines, line)
            or _is_part(current, line, boxes)
        ):
            current.lines.append(line)
            continue
        # In spec-kit's form, boxes without an id are only text, unless they follow a task.
        may_lack_id = current is not None or not (spec_kit or line.number in criteria)
        current = None
        if line.text.strip():
            bullets = [bullet for bullet in bullets if bullet.indent + 2 <= line.indent]
        if line.heading:
            path = [section for section in path if section.level < line.heading.level]
            path.append(_Section(line.heading.level, line.heading.title))
        if (item := line.item) and item.title and not in_checks and not is_legend(item):
            title = split_title(item.title)
            if may_lack_id or title.kind is Kind.SPEC_KIT or (spec_kit and "-" in title.label):
                parent = bullets[-1].text.strip() if bullets else ""
                entries.append(current := _Entry(item, title, [line], tuple(path), step, parent))
                continue
            if boxes.open_among([line]):
                why = "has no id, unlike the tasks" if spec_kit else "stands among criteria"
                warnings.add(line.number, f"This box {why}, so it is read as text and not done.")
        elif not line.fenced:
            step = line.number if _STEP.match(line.text) else step
            bullets += [line] if _BULLET.match(line.text) else []
        prose.append(line)
        path[-1].lines.append(line)
    return entries, prose


def _criteria(lines: list[Line]) -> set[int]:
    """Find the boxes that say when the work is good, unless the plan has no other box."""
    boxes = [(line.number, inside) for line, inside in under(_CRITERIA, lines) if line.item]
    criteria = {number for number, inside in boxes if inside}
    return criteria if len(criteria) < len(boxes) else set()


def _continues(own: list[Line], line: Line) -> bool:
    """Whether the line is indented under the item, or is a code block or wrapped text below it."""
    if line.indent >= own[0].indent + 2 or line.fenced:
        return True
    adjacent = bool(own[-1].text.strip()) and not own[-1].fenced
    return adjacent and not line.item and line.text.lstrip()[0].isalpha()


def _is_part(entry: _Entry, line: Line, boxes: Boxes) -> bool:
    """Whether the line is a subtask by its number, as Kiro often does not indent 3.1 under 3.

    Under a ticked task, each such subtask stands alone, so that an open one is not lost.
    """
    if not (line.item and split_title(line.item.title).label.startswith(f"{entry.title.label}.")):
        return False
    return boxes.status(entry.lines[0], entry.item, warn=False) is not Status.DONE


def _draft(entry: _Entry, boxes: Boxes, warnings: Warnings) -> Draft:
    (first, *below), item, title = entry.lines, entry.item, entry.title
    nested = [line.item for line in below if line.item]
    steps = [(line, step) for line, step in boxes.open_among(below) if not step.optional]
    not_now = next((one.title for one in entry.path if marks.is_not_for_now(one.title)), "")
    status = boxes.status(first, item, warn=not not_now)
    doubt = ""
    if status is Status.OPEN and not_now:
        status = Status.LEFT_OUT
        doubt = f'The task stands under "{one_line(not_now, 40)}", so it is left out.'
    elif status is Status.OPEN and item.optional:
        doubt = "The star marks this task as optional. It will run unless you write (skipped)."
    elif status is Status.OPEN and nested and not boxes.open_among(below):
        doubt = "This task is open, though no box under it is. It will run unless you tick it."
    elif status is Status.DONE and steps:
        doubt = "This task is ticked, though a box under it is open. All of it counts as done."
    if doubt:
        warnings.add(first.number, doubt)
    own_tick = boxes.tick(first, item)
    return Draft(
        id=title.label if title.kind is Kind.SPEC_KIT else "",
        title=title.rest,
        line=first.number,
        text=text_of(entry.lines),
        status=status,
        label=title.label or item.number or "",
        written_title=item.title if title.label else title.rest,
        heading=entry.path[-1].title,
        parts=[label_at_the_end(item.title), *(split_title(one.title).label for one in nested)],
        open_steps=[step.title for _, step in steps],
        ticks=own_tick and own_tick + [edit for step in steps for edit in boxes.tick(*step)],
    )


def _is_numbered(entries: list[_Entry]) -> bool:
    numbered = sum(bool(one.item.number) or one.title.kind is Kind.NUMBER for one in entries)
    in_steps = any(_STEP.match(section.title) for one in entries for section in one.path)
    return numbered > 1 or in_steps or len({one.step for one in entries} - {0}) > 1


def _put_in_order(drafts: list[Draft], entries: list[_Entry]) -> None:
    """Give each task a stage of its own, except where the plan lets neighbours share one."""
    sections = {section for entry in entries for section in entry.path}
    free = set(filter(_allows_any_order, sections))

    def group(entry: _Entry) -> object:
        outermost = next((section for section in entry.path if section in free), None)
        return outermost or (entry.path[-1] if entry.title.parallel else entry.lines[0].number)

    pairs = zip(drafts, entries, strict=True)
    for stage, (_, members) in enumerate(itertools.groupby(pairs, lambda pair: group(pair[1]))):
        for draft, _ in members:
            draft.stage = stage


def _allows_any_order(section: _Section) -> bool:
    said = any(_ANY_ORDER.search(line.text) for line in section.lines if not line.fenced)
    return said or bool(_ANY_ORDER_HEADING.search(section.title))


def _share_sections(drafts: list[Draft], entries: list[_Entry]) -> set[int]:
    """Give each task the text of the sections around it, except those that hold every task.

    Return the line numbers of the sections that were given out.
    """
    held = Counter(section for entry in entries for section in entry.path)
    texts = {
        section: cut_middle(text_of(section.lines), _MAX_SECTION_TEXT)
        for section, count in held.items()
        if count < len(drafts)
    }
    for draft, entry in zip(drafts, entries, strict=True):
        around = "\n\n".join(texts[one] for one in entry.path if one in texts)
        parent = "" if around.endswith(entry.parent) else cut_middle(entry.parent, 500)
        draft.section_text = f"{around}\n\n{parent}".strip()
    return {line.number for section in texts for line in section.lines}
