"""A session's errors and successes, found by code as its events go by."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath

from hi_codex.codex import events
from hi_codex.memory import shell
from hi_codex.memory.ledger import Error, Route, Success, Tag, Way, fingerprint
from hi_codex.memory.symptoms import diagnose, futile_retry, is_tool_call
from hi_codex.recap.language import ENGLISH, Language
from hi_codex.recap.markdown import code, plain
from hi_codex.recap.redaction import Mask
from hi_codex.recap.transcript import excerpt, without_patch
from hi_codex.text import one_line

_MOST_LESSONS = 200  # of each track, in one session
_MOST_FAILING = 20
_MOST_CHANGES = 2
_MOST_TRIES = 3
_FUTILE_RUNS = 3
_TEXT_CHARACTERS = 2_000
_SHORTEST_APPROVED = 40
_SKILL = re.compile(r"[/\\]skills[/\\]([\w-]+)[/\\]")
_APPROVAL = re.compile(
    r"(?i)(?:yes\W+)?(?:(?:perfect|excellent|exactly|great|lgtm|well done|looks good|that works)"
    r"(?=\s*(?:[.,!]|$))|很好|完美|不错|就是这样|可以了)(?!.*(?:\bbut\b|但|不过))"
)
_TAGS: dict[str, Tag] = {"ENV_MISS": "utility", "CFG_MISS": "config", "TOOL_ERR": "convention"}

_Change = tuple[str, str]  # a phrase, and the file or command that it tells of


@dataclass
class FoundError:
    """One error in one session."""

    error: Error
    count: int = 0
    resolved: bool = False


@dataclass
class _FailingProgram:
    """A program that has failed, and has not passed since."""

    command: str  # the latest to fail
    found: FoundError
    met: dict[str, FoundError] = field(default_factory=dict)
    tries: list[str] = field(default_factory=list)  # the first few distinct commands
    changes: list[_Change] = field(default_factory=list)  # the latest
    unchanged_runs: int = 0  # of `command`, since anything changed


class Findings:
    def __init__(self, mask: Mask, tr: Language) -> None:
        self.errors: dict[str, FoundError] = {}
        self.successes: dict[str, Success] = {}
        self.wasted_steps = 0  # commands that met an error which the session had met before
        self._mask, self._tr = mask, tr
        self._failing: dict[str, _FailingProgram] = {}
        self._worked = False  # since the user last spoke
        self._reply = ""

    @property
    def failing_builds(self) -> list[str]:
        return [program for program in self._failing if shell.is_build(program)]

    def see(self, event: events.CodexEvent) -> None:
        match event:
            case events.CommandFinished():
                self._ran(event)
            case events.FilesChanged(changes):
                self._worked = True
                for change in changes:
                    name = code(self._clean(PurePath(change.path).name), 40)
                    self._changed(("changing {what}", name))
                for program in list(filter(is_tool_call, self._failing)):
                    self._resolve(program)
            case events.ToolUsed(name) if name in self._failing:
                self._resolve(name)
            case events.AgentMessage(text):
                self._reply = text
            case events.UserMessage(text):
                if self._worked and _APPROVAL.match(text[:_TEXT_CHARACTERS].strip()):
                    self._approved()
                self._worked, self._reply = False, ""

    def _ran(self, done: events.CommandFinished) -> None:
        self._worked = True
        error = diagnose(done, self._mask, self._tr)
        if error or (self._failing and done.exit_code == 0):
            command = self._clean(without_patch(done.command))
            if error:
                self._failed(command, error)
            else:
                self._passed(command)

    def _failed(self, command: str, error: Error) -> None:
        found, program = self._count(error), shell.main_program(command)
        self.wasted_steps += found.count > 1
        failing = self._failing.setdefault(program, _FailingProgram(command, found))
        failing.unchanged_runs = failing.unchanged_runs + 1 if command == failing.command else 1
        failing.command, failing.found, failing.met[error.id] = command, found, found
        failing.tries = list(dict.fromkeys([*failing.tries, command]))[:_MOST_TRIES]
        if failing.unchanged_runs >= _FUTILE_RUNS and not is_tool_call(command):
            retry = self._count(futile_retry(command, self._tr))
            failing.met[retry.error.id] = retry
        if len(self._failing) > _MOST_FAILING:
            del self._failing[next(iter(self._failing))]

    def _count(self, error: Error) -> FoundError:
        found = self.errors.get(error.id) or FoundError(error)
        if len(self.errors) < _MOST_LESSONS:
            self.errors[error.id] = found
        found.count += 1
        found.resolved = False
        return found

    def _passed(self, command: str) -> None:
        programs = shell.programs(command)
        for program, failing in list(self._failing.items()):
            if _redoes(command, failing) if program in programs else _stands_in(command, failing):
                self._resolve(program)
                self._recovered(failing, command, other_tool=program not in programs)
        if not shell.only_reads(command):
            self._changed(("{what}", code(command, 60)))

    def _changed(self, how: _Change) -> None:
        for failing in self._failing.values():
            failing.changes = list(dict.fromkeys([*failing.changes, how]))[-_MOST_CHANGES:]
            failing.unchanged_runs = 0

    def _resolve(self, program: str) -> None:
        for found in self._failing.pop(program).met.values():
            found.resolved = True

    def _recovered(self, failing: _FailingProgram, command: str, *, other_tool: bool) -> None:
        error = failing.found.error
        way: Way = "best path" if len(failing.tries) > 1 else "recovery"
        old, new = code(failing.command, 60), code(command, 60)
        if other_tool:
            way = "comparison"
            old, new = (code(shell.main_program(each)) for each in (failing.command, command))
        elif shell.only_reads(command):  # finding the right file to read is no lesson
            return
        if command == failing.command and not failing.changes:  # it passed by luck
            return

        def fix(tr: Language) -> str:
            if other_tool or not failing.changes:
                return tr("Use {new} instead of {old}.", new=new, old=old)
            changes = ", ".join(tr(phrase, what=what) for phrase, what in failing.changes)
            return tr("{new} passed after {changes}.", new=new, changes=changes)

        text = f"{error.symptom}. {fix(self._tr)}"
        if error.kind in _TAGS:  # the same fix will serve again, which a bug's will not
            error.text, error.wording = text, 1
        skill = _SKILL.search(command)
        # What is missing may be missing from the project, or from the whole machine.
        route: Route = "skill" if skill else "pending" if error.kind == "ENV_MISS" else "project"
        self._keep(
            Success(
                id=fingerprint(error.id, fix(ENGLISH)),  # the same in every language
                text=text,
                way=way,
                tag="path" if way == "best path" else _TAGS.get(error.kind, "pitfall"),
                route=route,
                skill=skill[1] if skill else "",
                mends=error.id,
            )
        )

    def _approved(self) -> None:
        reply = plain(one_line(self._clean(self._reply), 160))
        if len(reply.encode()) >= _SHORTEST_APPROVED:
            text = self._tr("The user approved of this: {reply}", reply=reply)
            name = fingerprint("approval", reply)
            self._keep(
                Success(id=name, text=text, way="approval", tag="convention", route="pending")
            )

    def _keep(self, success: Success) -> None:
        if len(self.successes) < _MOST_LESSONS:
            self.successes[success.id] = success

    def _clean(self, text: str) -> str:
        return excerpt(text, _TEXT_CHARACTERS, self._mask)


def _redoes(command: str, failing: _FailingProgram) -> bool:
    """Of the same program. That some other test passes says nothing of the one that failed."""
    if failing.found.error.kind in _TAGS or shell.only_reads(command):
        return True
    now, before = shell.arguments(command), shell.arguments(failing.command)
    return now <= before or (bool(before) and before <= now)


def _stands_in(command: str, failing: _FailingProgram) -> bool:
    """Whether another program has just done the job of one that is missing."""
    if failing.found.error.kind != "ENV_MISS" or not failing.unchanged_runs:
        return False
    if shell.only_reads(command) != shell.only_reads(failing.command):
        return False
    new, old = shell.main_program(command), shell.main_program(failing.command)
    before = shell.arguments(failing.command)
    return new.startswith(old) or (bool(before) and before <= shell.arguments(command))
