"""A session's errors and lessons, which code finds in one pass over the session's events."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath

from hi_codex import shell_commands
from hi_codex.codex import events
from hi_codex.codex.cell_reading import ONE_OF
from hi_codex.masking.masker import Mask
from hi_codex.memory.instructions import instructions_in
from hi_codex.memory.ledger import Error, Success
from hi_codex.memory.recoveries import Recoveries
from hi_codex.memory.symptoms import (
    complains,
    diagnose,
    futile_retry,
    is_tool_call,
    without_start_up,
)
from hi_codex.recap.language import Language
from hi_codex.recap.transcript import excerpt, without_patch

_BUILD = re.compile(
    r"(?:make|cmake|ninja|tsc|gcc|g\+\+|cc|clang|javac|rustc|mvn|gradlew?|bazel|msbuild|xcodebuild"
    r"|pytest|tox|jest|vitest|webpack|vite)\b|.*\b(?:build|compile|test|check)s?\b"
)
_MOST_LESSONS = 200  # of each track, in one session
_MOST_FAILING = 20
_FUTILE_RUNS = 3
_TEXT_CHARACTERS = 2_000
_MESSAGE_CHARACTERS = 20_000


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
    met: dict[str, FoundError] = field(default_factory=dict)
    unchanged_runs: int = 0  # of `command`, since anything changed


class SessionFindings:
    def __init__(self, project: str, mask: Mask, tr: Language) -> None:
        self.errors: dict[str, FoundError] = {}
        self.successes: dict[str, Success] = {}
        self.trivial: list[str] = []  # the lessons that the model has taken out
        self.wasted_steps = 0  # commands that met an error which the session had met before
        self._project, self._mask, self._tr = project, mask, tr
        self._failing: dict[str, _FailingProgram] = {}
        self._recoveries = Recoveries(project, tr)

    @property
    def failing_builds(self) -> list[str]:
        return [program for program in self._failing if _is_build(program)]

    def see(self, event: events.CodexEvent) -> None:
        match event:
            case events.CommandFinished():
                self._ran(event)
            case events.FilesChanged(changes):
                added = (PurePath(each.path).name for each in changes if each.kind == "added")
                self._recoveries.edited(added)
                self._changed()
                for program in list(filter(is_tool_call, self._failing)):
                    self._resolve(program)
            case events.TurnSettings(sandbox=sandbox):
                self._recoveries.sandboxed = sandbox in ("read-only", "workspace-write")
            case events.ToolUsed(name) if name in self._failing:
                self._resolve(name)
            case events.UserMessage(text) if not event.from_supervisor:
                message = excerpt(text, _MESSAGE_CHARACTERS, self._mask)
                for lesson in instructions_in(message, self._project):
                    self._keep(lesson)

    def _ran(self, done: events.CommandFinished) -> None:
        error = diagnose(done, self._mask, self._tr)
        if done.exit_code is None or not (error or self.errors):
            return
        if not error and done.command.startswith(ONE_OF):  # which of them passed is not known
            self._changed()
            self._recoveries.edited(())
            return
        command = self._clean(without_patch(done.command))
        if error:
            self._failed(command, error)
        elif done.exit_code == 0 and (
            "|" not in command or shell_commands.only_reads(command) or not complains(done.output)
        ):
            self._passed(command)  # a pipe hides the exit code
        self._follow(command, done, error)

    def _follow(self, command: str, done: events.CommandFinished, error: Error | None) -> None:
        """Keep the workaround that this command is, and drop any that it shows to be needless."""
        before = self._recoveries.lessons
        output = without_start_up(self._clean(done.output)) if error else done.output
        for mended in self._recoveries.ran(command, done.exit_code, output, error):
            for program, failing in list(self._failing.items()):
                if found := failing.met.pop(mended.id, None):
                    found.resolved = True
                    if not failing.met.keys() - {futile_retry(failing.command, self._tr).id}:
                        self._resolve(program)
        after = self._recoveries.lessons
        for needless in before.keys() - after.keys():
            self.successes.pop(needless, None)
        for lesson in after.values():
            self._keep(lesson)

    def _failed(self, command: str, error: Error) -> None:
        found, program = self._count(error), shell_commands.main_program(command)
        self.wasted_steps += found.count > 1
        failing = self._failing.setdefault(program, _FailingProgram(command))
        failing.unchanged_runs = failing.unchanged_runs + 1 if command == failing.command else 1
        failing.command, failing.met[error.id] = command, found
        if failing.unchanged_runs >= _FUTILE_RUNS and not is_tool_call(command):
            retry = self._count(futile_retry(command, self._tr))
            failing.met[retry.error.id] = retry
        if len(self._failing) > _MOST_FAILING:
            del self._failing[next(iter(self._failing))]

    def _passed(self, command: str) -> None:
        for program in shell_commands.programs(command):
            if program in self._failing and _repeats_what_failed(command, self._failing[program]):
                self._resolve(program)
        if not shell_commands.only_reads(command):
            self._changed()

    def _count(self, error: Error) -> FoundError:
        found = self.errors.get(error.id) or FoundError(error)
        if len(self.errors) < _MOST_LESSONS:
            self.errors[error.id] = found
        found.count += 1
        found.resolved = False
        return found

    def _changed(self) -> None:
        for failing in self._failing.values():
            failing.unchanged_runs = 0

    def _resolve(self, program: str) -> None:
        if failing := self._failing.pop(program, None):
            for found in failing.met.values():
                found.resolved = True

    def _keep(self, success: Success) -> None:
        if len(self.successes) < _MOST_LESSONS:
            self.successes[success.id] = success

    def _clean(self, text: str) -> str:
        return excerpt(text, _TEXT_CHARACTERS, self._mask)


def _repeats_what_failed(command: str, failing: _FailingProgram) -> bool:
    """Tell whether the command redoes the failed work. Another test's passing does not."""
    never_ran = all(
        found.error.kind not in ("LOGIC", "EXEC_FAIL") for found in failing.met.values()
    )
    if never_ran or shell_commands.only_reads(command):
        return True
    now, before = shell_commands.operands(command), shell_commands.operands(failing.command)
    return now <= before or (bool(before) and before <= now)


def _is_build(program: str) -> bool:
    return program not in shell_commands.READERS and _BUILD.match(program) is not None
