"""Cells of JavaScript, in which a model in code mode calls its tools, followed to their end.

A rollout with items records what a cell runs, except for what Codex or its sandbox refuses. That,
and every command in a rollout without items, is read from the cell itself.
"""

import re
from collections.abc import Iterator, Sequence

import msgspec

from hi_codex.codex import cell_reading, events
from hi_codex.codex.cell_reading import CellCall

PATCH = "apply_patch"

Finding = events.CodexEvent | CellCall  # a call may start or poll a process that outlives its cell

_HEADING = re.compile(
    r"(?:Script running with cell ID (\S+)|(Script failed))?.*?Output:\n+", re.DOTALL
)
_REFUSED_PATCH = ("apply_patch verification failed:", "patch rejected:")
_KEPT_CHARACTERS = 2**20


class _Cell(msgspec.Struct, gc=False):
    id: str
    source: str = ""  # empty if it began before we began to read
    printed: str = ""


class Cells:
    def __init__(self) -> None:
        self.itemized = False  # commands get records of their own
        self.unanswered: dict[str, _Cell] = {}  # by the id of the call, or of its latest wait
        self._slow: dict[str, _Cell] = {}  # by the id that `wait` is given
        self._recorded: list[events.CommandFinished] = []  # those recorded while a cell was open
        self._never_began: list[events.CommandFinished] = []  # likewise, and not yet passed on
        self._reported: list[
            tuple[str, int | None]
        ] = []  # of the last cell; records may still follow

    def started(self, call_id: str, source: str) -> Sequence[events.CodexEvent]:
        self.unanswered[call_id] = _Cell(call_id, source)
        self._reported.clear()
        plan = cell_reading.plan_in(source) if "update_plan" in source else ()
        return (events.PlanUpdated(plan),) if plan else ()

    def awaited(self, call_id: str, cell_id: str) -> None:
        self.unanswered[call_id] = self._slow.pop(cell_id, _Cell(call_id))

    def recorded(
        self, done: events.CommandFinished, never_began: bool
    ) -> Sequence[events.CodexEvent]:
        """Handle Codex's own record of a command that no direct call asked for."""
        if self._reported and (outcome := (done.command, done.exit_code)) in self._reported:
            self._reported.remove(outcome)
            return ()
        if self.unanswered or self._slow:
            self.itemized = True
            self._recorded.append(done)
            if never_began:  # the cell's error will say why
                self._never_began.append(done)
                return ()
        return (msgspec.structs.replace(done, exit_code=1) if never_began else done,)

    def answered(self, call_id: str, answer: str) -> Iterator[Finding]:
        if not (cell := self.unanswered.pop(call_id, None)):
            return
        heading = _HEADING.match(answer)
        running, failed = heading.groups() if heading else (None, None)
        printed, error = answer[heading.end() if heading else 0 :], ""
        if failed:
            printed, _, error = printed.rpartition("Script error:\n")
        cell.printed = cell.printed[-_KEPT_CHARACTERS:] + printed
        if running:
            self._slow[running] = cell
        else:
            yield from self._ended(cell, error)

    def abandoned(self) -> Iterator[Finding]:
        """End every open cell, because a cell does not outlast its turn."""
        for cells in (self._slow, self.unanswered):
            for key in list(cells):
                yield from self._ended(cells.pop(key), "")

    def _ended(self, cell: _Cell, error: str) -> Iterator[Finding]:
        for done in self._never_began:
            why = done.output or error or cell.printed
            yield events.CommandFinished(done.id, done.command, 1, why)
        self._never_began.clear()
        if not self.itemized or error or cell_reading.may_show_failure(cell.printed):
            yield from self._read(cell, error)
        if error.startswith(_REFUSED_PATCH):
            yield events.CommandFinished(cell.id, PATCH, 1, error)
        if not (self.unanswered or self._slow):
            self._recorded.clear()

    def _read(self, cell: _Cell, error: str) -> Iterator[Finding]:
        calls, whole = cell_reading.read_cell(cell.source, cell.printed, error)
        if self.itemized:
            calls = cell_reading.unrecorded(calls, self._recorded, cell.printed)
        elif not whole:
            yield events.Unread("cell")
        for number, call in enumerate(calls):
            call.id = f"{cell.id}:{number}"
            self._reported.append((call.command, call.result.exit_code))
            yield call
