"""The events of the checks and of the review."""

from collections.abc import Sequence

from hi_codex.run.data.event_types import EventType
from hi_codex.run.data.record import Doubt, FailedCheck
from hi_codex.run.data.state import CheckFailure, RunState
from hi_codex.run.events.base import Fact
from hi_codex.run.notices.entries import Entries, Entry
from hi_codex.run.policy.unrunnable import SHELL_CODES
from hi_codex.text import tail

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
        output = tail(state.mask(self.output)) if code != 0 else ""
        yield Entry(EventType.CHECK_FINISHED, command, output, {"exitCode": code})


class ChecksEnded(Fact):
    failure: CheckFailure | None
    changed_files: bool | None  # whether the turn changed any
    tampered: Sequence[str] = ()  # protected files that changed while the checks ran
    tree: str | None = None  # the files that were checked, unless the branch lacks some

    def apply(self, state: RunState) -> None:
        work, turn = state.work, state.saved.last_turn
        work.check_failure, work.tampered = self.failure, self.tampered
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

    def apply(self, state: RunState) -> None:
        if not self.unrunnable:
            state.record.passed_before, state.record.failed_check = self.passed, None
            state.saved.runnable_checks.update(state.saved.checks)


class ReviewStarted(Fact):
    def apply(self, state: RunState) -> None:
        state.record.activity = "reviewing the diff"

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.TOOL_USED, "Reviewing the diff")


class ReviewEnded(Fact):
    doubts: list[Doubt]

    def apply(self, state: RunState) -> None:
        saved = state.saved
        saved.review_doubts, saved.review_rounds = self.doubts, saved.review_rounds + 1
        state.record.reviewed = all(doubt.kind != "not_reviewed" for doubt in self.doubts)
        state.work.reviewed = True
