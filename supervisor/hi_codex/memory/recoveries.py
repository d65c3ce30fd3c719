"""Following a session's failed commands until another command does their job."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from hi_codex.memory.invocations import Invocation, as_run_of, invocations
from hi_codex.memory.ledger import Error, Success
from hi_codex.memory.symptoms import complains, missing_programs
from hi_codex.memory.workarounds import Failure, Workaround, shows_the_sandbox, workaround
from hi_codex.recap.language import Language

_MOST_FAILURES = 30
_MOST_STEPS = 4  # between a failure and its workaround, unless the environment was at fault
_TEST_RESULTS = re.compile(r"\b\d+ (?:\w+ )?(?:failed|passed)\b")


class Recoveries:
    def __init__(self, project: str, tr: Language) -> None:
        self.sandboxed = False
        self._new_files: set[str] = set()
        self._project, self._tr = project, tr
        self._open: deque[Failure] = deque(maxlen=_MOST_FAILURES)
        self._by_subject: dict[str, Workaround] = {}

    @property
    def lessons(self) -> dict[str, Success]:
        return {found.lesson.id: found.lesson for found in self._by_subject.values()}

    def edited(self, new_files: Iterable[str]) -> None:
        self._new_files.update(new_files)
        for failure in self._open:
            failure.edited = True

    def ran(self, line: str, code: int | None, output: str, error: Error | None) -> list[Error]:
        """Take in one command line, and return the errors that it got past."""
        runs = invocations(line, self._project)
        culprit = _culprit(runs, error) if error else None
        now = Failure(culprit, code, output, error, self.sandboxed) if culprit and error else None
        earlier = list(self._open)
        if now and now.run.name not in self._new_files:  # a script being written has no habits yet
            self._open.append(now)
            if now.error.missing_program:  # the same line may go on, as in `python || python3`
                earlier.append(now)
        passed = code == 0 and not error and _shows_success(runs, output)
        mended: list[Error] = []
        for run in _started(runs, missing_programs(output) if error else set()):
            for failure in filter(self._open.__contains__, earlier):
                worked = passed or bool(now and run is culprit and _got_further(failure, now))
                if found := workaround(failure, run, self._project, self._tr, worked=worked):
                    self._by_subject.setdefault(found.subject, found)
                    self._open.remove(failure)
                    mended.append(failure.error)
                elif not (failure.edited or failure.steps) and (
                    same := as_run_of(failure.run, run)
                ):
                    failure.tried.add(same.start)
            if passed:
                self._passed(run)
        if passed and not all(run.only_reads or run.program == "mkdir" for run in runs):
            self._stepped(line)
        return mended

    def _passed(self, run: Invocation) -> None:
        """Forget the failures that did not last, and their workarounds."""
        self._by_subject = {
            subject: found
            for subject, found in self._by_subject.items()
            if not found.is_disproved_by(run)
        }
        for failure in [each for each in self._open if each.run.start == run.start]:
            if failure.never_started or not run.only_reads:
                self._open.remove(failure)

    def _stepped(self, line: str) -> None:
        for failure in list(self._open):
            if len(failure.steps) < _MOST_STEPS:
                failure.steps.append(line)
            elif not (failure.is_of_environment or failure.tried - {failure.run.start}):
                self._open.remove(failure)


def _culprit(runs: list[Invocation], error: Error) -> Invocation | None:
    """Return the command that failed, if the line leaves no doubt about its program."""
    if error.missing_program:
        return next((run for run in runs if run.command[0] == error.missing_program), None)
    suspects = [run for run in runs if not run.is_everyday]
    return suspects[0] if len({run.program for run in suspects}) == 1 else None


def _started(runs: list[Invocation], missing: set[str]) -> Iterator[Invocation]:
    """Yield the commands that were found, and that no missing one kept from running."""
    skipped = False
    for run in runs:
        if not (skipped or run.command[0] in missing):
            yield run
        skipped = (skipped or run.command[0] in missing) and run.separator == "&&"


def _shows_success(runs: list[Invocation], output: str) -> bool:
    """Tell whether an exit code of 0 speaks for the line, since a later command can hide one."""
    separators = {run.separator for run in runs[:-1] if not run.only_reads}
    return "||" not in separators and not (separators - {"&&"} and complains(output))


def _got_further(earlier: Failure, now: Failure) -> bool:
    """Tell whether the program ran at last, although it then failed."""
    had_run = earlier.error.kind == "LOGIC" and not earlier.is_of_environment
    if had_run or shows_the_sandbox(now.output):
        return False
    ran_tests = now.error.kind != "ENV_MISS" and _TEST_RESULTS.search(now.output)
    return now.error.kind == "LOGIC" or bool(earlier.never_started and ran_tests)
