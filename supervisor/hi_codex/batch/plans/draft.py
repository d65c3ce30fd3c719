"""What each form of plan is read into, before the order of its tasks is worked out."""

from enum import Enum, auto

import msgspec

from hi_codex.text import first_of


class PlanError(Exception):
    """What is wrong with a plan, before the file's name is added."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Warnings:
    """The lines that could be read in two ways, gathered by reason."""

    def __init__(self) -> None:
        self._lines: dict[str, set[int]] = {}

    def add(self, line: int, reason: str) -> None:
        self._lines.setdefault(reason, set()).add(line)

    def sentences(self, name: str) -> list[str]:
        sentences = []
        for (first, *more), reason in sorted((sorted(at), why) for why, at in self._lines.items()):
            others = ", ".join(first_of([*map(str, more)], 8))
            also = f" The same goes for line{'s' * (len(more) > 1)} {others}." if more else ""
            sentences.append(f"{name}:{first}: {reason}{also}")
        return sentences


class Status(Enum):
    OPEN = auto()
    DONE = auto()
    LEFT_OUT = auto()  # it is called off, put off or blocked


class Edit(msgspec.Struct, frozen=True, order=True):
    """A replacement in the plan's text, by the offsets of its characters."""

    start: int
    end: int
    text: str


class Draft(msgspec.Struct, kw_only=True, eq=False):
    """A task as its form gives it."""

    id: str = ""
    title: str
    line: int
    text: str
    status: Status
    label: str = ""  # what its author calls it, such as `#6`, which need not be unique
    written_title: str = ""  # with the label
    heading: str = ""  # the nearest one above it
    section_text: str = ""
    parts: list[str] = []  # the labels of its subtasks
    open_steps: list[str] = []  # the titles of its open subtasks
    ticks: list[Edit] = []  # which mark it as done
    # Each stage waits for the one before it, and the tasks of one stage may run side by side.
    stage: int = 0
    named: list["Draft"] = []  # the tasks that the author says it waits for


class Reading(msgspec.Struct):
    preamble: str
    drafts: list[Draft]
    checks: list[str] = []
    tag: str = ""  # of Taskmaster's
