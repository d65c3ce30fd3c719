"""The events of the checks, of a worktree's set-up and of restoring the protected files."""

from collections.abc import Sequence

from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import FailedCheck
from hi_codex.run.checks import failures
from hi_codex.run.checks.failures import SHELL_CODES
from hi_codex.run.entries import Entries, Entry, logged_output, warning
from hi_codex.run.event import Fact
from hi_codex.run.state import CheckFailure, FaultStreak, RunState
from hi_codex.text import one_line, tail

_MOST_PASSES = 20


class CheckStarted(Fact):
    command: str
    on_commit: bool = False  # it runs in a clean checkout of the worktree's commit

    def apply(self, state: RunState) -> None:
        state.record.activity = f"checking {state.clean(self.command)[:200]}"
        state.work.files_may_differ, state.saved.restore_owed = True, bool(state.config.protect)

    def entries(self, state: RunState) -> Entries:
        data = {"onCommit": True} if self.on_commit else {}
        yield Entry(EventType.CHECK_STARTED, state.clean(self.command), data=data)


class CheckFinished(Fact):
    command: str
    exit_code: int | None
    output: str

    def apply(self, state: RunState) -> None:
        if self.exit_code not in SHELL_CODES:
            state.saved.runnable_checks.add(self.command)
        state.saved.check_exits[self.command] = self.exit_code
        command, output = state.clean(self.command), tail(state.mask(self.output))
        failed = FailedCheck(command, self.exit_code, output)
        state.record.failed_check = None if self.exit_code == 0 else failed

    def entries(self, state: RunState) -> Entries:
        command, code = state.clean(self.command), self.exit_code
        output = (
            logged_output(self.output, 0, state) if code == 0 else tail(state.mask(self.output))
        )
        data = {"exitCode": code} | ({} if state.record.turns else {"beforeWork": True})
        yield Entry(EventType.CHECK_FINISHED, command, output, data)


class ChecksEnded(Fact):
    failure: CheckFailure | None
    changed_files: bool | None  # whether the turn changed any
    tampered: Sequence[str] = ()  # protected files that changed while the checks ran
    tree: str | None = None  # the files that were checked, unless the branch lacks some

    def apply(self, state: RunState) -> None:
        work, turn = state.work, state.saved.last_turn
        work.check_failure, work.tampered = self.failure, self.tampered
        work.checked, work.changed_files, work.streak = True, self.changed_files, FaultStreak()
        record = state.record
        record.tree, others = self.tree, [one for one in record.passed_trees if one != self.tree]
        passed = [self.tree] if self.tree and not (self.failure or self.tampered) else []
        record.passed_trees = [*others, *passed][-_MOST_PASSES:]
        work.fruitless_turns = work.fruitless_turns + 1 if self.changed_files is False else 0
        if turn and turn.evidence.changed_files is None:
            turn.evidence.changed_files = self.changed_files


class CheckedFirst(Fact):
    passed: bool
    unrunnable: CheckFailure | None = None  # a check that no work of the agent's could mend
    hindered: CheckFailure | None = None  # one that needs more than the sandbox allows
    is_certain: bool = False  # that one did better outside the sandbox

    def apply(self, state: RunState) -> None:
        if not (self.unrunnable or self.hindered):
            state.record.passed_before, state.record.failed_check = self.passed, None
            state.saved.checks_were_failing = not self.passed
            state.saved.runnable_checks.update(state.saved.checks)


class SetUpStarted(Fact):
    command: str

    def apply(self, state: RunState) -> None:
        state.record.activity = "setting up the worktree"

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.COMMAND_STARTED, state.clean(self.command), data={"setUp": True})


class SetUpFinished(Fact):
    command: str
    exit_code: int | None
    output: str

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        if self.exit_code == 0:
            state.saved.is_set_up, state.saved.manifests_changed = True, False
            state.saved.runnable_checks.add(self.command)

    def entries(self, state: RunState) -> Entries:
        output = logged_output(self.output, self.exit_code, state)
        data = {"exitCode": self.exit_code, "failed": self.exit_code != 0, "setUp": True}
        yield Entry(EventType.COMMAND_FINISHED, state.clean(self.command), output, data)


class ProtectedRestored(Fact):
    restored: list[str]
    deleted: list[str]
    failed: list[str]

    def apply(self, state: RunState) -> None:
        state.work.unprotected, state.saved.restore_owed = self.failed, bool(self.failed)
        if paths := [*self.restored, *self.deleted]:
            state.saved.to_tell.append(failures.files_restored(paths))

    def entries(self, state: RunState) -> Entries:
        if paths := [*self.restored, *self.deleted]:
            yield warning(f"Protected files were put back: {one_line(', '.join(paths), 500)}")
