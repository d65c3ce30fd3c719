"""Finding the tasks, the shared text and the checks in each of the three forms of plan."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from hi_codex.batch.plans.lines import BULLET, Line, PlanError
from hi_codex.text import cut_middle

_MAX_SECTION_TEXT = 4000  # since each task of the section gets a copy
_TASK_HEADING = re.compile(
    r"[^\w]{0,6}(?:Task|Iteration)\s+(?P<id>T?\d[\w.]{0,20}?)\**"
    r"(?:\s*[:：]|\.?\s+[-–—]\s|\.\s|\s+(?=\()|$)(?P<title>.*)",
    re.IGNORECASE,
)
_TASK_ID = re.compile(
    r"(?P<before>(?:\[P\]\s*)?)[*_`~\[]{0,4}"
    r"(?P<id>T-?\d{1,9}(?:[.-]\d{1,9}){0,3}(?:[A-Za-z]\d?|-[A-Za-z]\d?|-[A-Z]{2,9})?)"
    r"(?![A-Za-z0-9])[*_`~\]:.：]{0,5}\s*"
)
_OUTLINE_NUMBER = re.compile(r"(\d{1,4}(?:\.\d{1,4}[a-z]?){1,4}|\d{1,4}(?=\.))\.?\s+(.+)")
_LABELS = re.compile(r"(?:[*`]*\[[\w ,+/-]{1,20}\][*`]*(?!\()\s*)*")
_PHASE = re.compile(r"\W*(?:phase\b|阶段)", re.IGNORECASE)
_CHECKS_HEADING = re.compile(r"\W*validation commands?\b", re.IGNORECASE)
_BY_HAND_HEADING = re.compile(r"\W*post-completion\b", re.IGNORECASE)
_LISTED = re.compile(rf"{BULLET}\s+(?:\[[ xX]\]\s+)?(?P<rest>.+)")
_CODE = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)\1")
_SHELL_STATE = re.compile(r"(?:cd|export|source)\s[^&;]*")


class Draft(msgspec.Struct):
    """A task whose dependencies are still to be worked out."""

    id: str
    title: str
    lines: list[Line]
    done: bool
    # Each stage waits for the one before it, and the tasks of one stage may run side by side.
    stage: int = 0
    section_text: str = ""

    @property
    def line(self) -> int:
        return self.lines[0].number

    @property
    def text(self) -> str:
        own = text_of(self.lines)
        where = f"\n\nIn the plan, this task stands under:\n\n{self.section_text}"
        return own + where if self.section_text else own


class _Section(msgspec.Struct, eq=False):
    level: int
    lines: list[Line] = []  # its heading and prose, without those of its subsections


def text_of(lines: Iterable[Line]) -> str:
    return textwrap.dedent("\n".join(line.text for line in lines)).strip()


def find_tasks(lines: list[Line]) -> tuple[str, list[Draft]]:
    """The preamble and the tasks."""
    has_ids = any(line.item and _TASK_ID.match(line.item.title) for line in lines)
    if has_ids and any(map(_marks_order, lines)):
        return _read_items(lines, spec_kit=True)
    if any(map(_task_heading, lines)):
        return _read_task_sections(lines)
    return _read_items(lines, spec_kit=False)


def find_checks(lines: list[Line]) -> list[str]:
    section = [line for line, inside in _under(_CHECKS_HEADING, lines) if inside]
    checks = []
    for line, command in _commands(section):
        if _SHELL_STATE.fullmatch(command):
            raise PlanError(
                line.number,
                "Each validation command runs in a shell of its own, so this one would have no "
                "effect. Join it to the next one with &&.",
            )
        checks.append(command)
    return list(dict.fromkeys(checks))


def _commands(section: list[Line]) -> Iterator[tuple[Line, str]]:
    start = ""  # of a command that a backslash continues
    for line in section:
        bare = line.text.strip()
        if not line.fenced:
            listed = _LISTED.match(bare)
            if (listed or bare.startswith("`")) and (code := _CODE.search(bare)):
                yield line, code[2].strip()
            elif listed and not bare.endswith((":", ":**")):
                yield line, listed["rest"]
        elif bare.endswith("\\"):
            start += bare[:-1]
        elif bare and not bare.startswith(("#", "```", "~~~")):
            yield line, (start + bare).removeprefix("$ ")
            start = ""


def _under(title: re.Pattern[str], lines: list[Line]) -> Iterator[tuple[Line, bool]]:
    """Each line, and whether it is in a section with such a title. Any heading ends that."""
    inside = False
    for line in lines:
        if line.heading:
            inside = bool(title.match(line.heading.title))
        yield line, inside


def _task_heading(line: Line) -> re.Match[str] | None:
    return _TASK_HEADING.match(line.heading.title) if line.heading else None


def _marks_order(line: Line) -> bool:
    if line.heading:
        return bool(_PHASE.match(line.heading.title))
    return bool(line.item and _split_title(line.item.title)[2])


def _split_title(title: str) -> tuple[str | None, str, bool]:
    """`T012 [P] [US1] Add it` has an id, a title, and the mark of a parallel task."""
    if not (found := _TASK_ID.match(title)):
        return None, title, False
    rest = found["before"] + title[found.end() :]
    labels = _LABELS.match(rest)
    parallel = bool(labels and "[P]" in labels[0])
    return found["id"], re.sub(r"\[P\]\s*", "", rest, count=1) if parallel else rest, parallel


def _read_task_sections(lines: list[Line]) -> tuple[str, list[Draft]]:
    """ralphex's form, in which the tasks run one after another."""
    drafts: list[Draft] = []
    shared: list[Line] = []
    level = 0  # of the heading of the task being read
    for line, by_hand in _under(_BY_HAND_HEADING, lines):
        if line.heading and line.heading.level <= level:
            level = 0
        if line.heading and not level and (found := _task_heading(line)):
            level, title = line.heading.level, found["title"].strip(" *#")
            drafts.append(Draft(found["id"], title or line.heading.title, [], False, len(drafts)))
        if level:
            drafts[-1].lines.append(line)
        elif not by_hand:
            shared.append(line)
    for draft in drafts:
        ticks = [line.item.ticked for line in draft.lines if line.item]
        draft.done = bool(ticks) and all(ticks)
    return text_of(shared), drafts


def _read_items(lines: list[Line], *, spec_kit: bool) -> tuple[str, list[Draft]]:
    """A checklist, or spec-kit's form, which adds ids and an order to one."""
    drafts: list[Draft] = []
    prose: list[Line] = []
    path = [_Section(0)]
    paths: list[tuple[_Section, ...]] = []  # the sections around each task
    current: Draft | None = None
    stage, side_by_side = 0, False
    for line, in_checks in _under(_CHECKS_HEADING, lines):
        if current and (not line.text.strip() or _continues(current, line)):
            current.lines.append(line)
            continue
        # In spec-kit's form, boxes without an id are only text, unless they follow a task.
        may_lack_id, current = current is not None or not spec_kit, None
        if line.heading:
            path = [section for section in path if section.level < line.heading.level]
            path.append(_Section(line.heading.level))
            side_by_side = False
        task_id, title, parallel = _split_title(line.item.title if line.item else "")
        if line.item and not in_checks and (task_id or (title and may_lack_id)):
            if spec_kit and not (parallel and side_by_side):
                stage += 1
            side_by_side = parallel
            current = Draft(task_id or "", title, [line], line.item.ticked, stage)
            drafts.append(current)
            paths.append(tuple(path))
        else:
            prose.append(line)
            path[-1].lines.append(line)
    _number(drafts)
    in_sections = _share_sections(drafts, paths)
    # What follows spec-kit's last phase is advice on ordering, and it quotes other tasks.
    if spec_kit and drafts:
        prose = [line for line in prose if line.number < drafts[-1].line]
    return text_of(line for line in prose if line.number not in in_sections), drafts


def _continues(draft: Draft, line: Line) -> bool:
    """Whether the line is indented under the item, or is a code block or wrapped text below it."""
    if line.indent >= draft.lines[0].indent + 2 or line.fenced:
        return True
    adjacent = bool(draft.lines[-1].text.strip()) and not draft.lines[-1].fenced
    return adjacent and not line.item and line.text.lstrip()[0].isalpha()


def _number(drafts: list[Draft]) -> None:
    """A task without an id takes its own number, such as `2.1`, or else its place in the plan."""
    outline = [found for draft in drafts if (found := _OUTLINE_NUMBER.match(draft.title))]
    if len({found[1] for found in outline}) == len(drafts):
        for draft, found in zip(drafts, outline, strict=True):
            if not draft.id:
                draft.id, draft.title = found[1], found[2]
    numbers = [item.number for draft in drafts if (item := draft.lines[0].item)]
    usable = None not in numbers and len(set(numbers)) == len(numbers)
    for place, (draft, number) in enumerate(zip(drafts, numbers, strict=True), 1):
        draft.id = draft.id or str(number if usable else place)


def _share_sections(drafts: list[Draft], paths: list[tuple[_Section, ...]]) -> set[int]:
    """Give each task the text of the sections around it, except those that hold every task.

    Return the line numbers of the sections that were given out.
    """
    held = Counter(section for path in paths for section in path)
    texts = {
        section: cut_middle(text_of(section.lines), _MAX_SECTION_TEXT)
        for section, count in held.items()
        if count < len(drafts)
    }
    for draft, path in zip(drafts, paths, strict=True):
        draft.section_text = "\n\n".join(texts[section] for section in path if section in texts)
    return {line.number for section in texts for line in section.lines}
