"""The ways in which work ends, apart from a spent budget, and what the user is told of each."""

from collections.abc import Sequence

from hi_codex.codex.events import Question
from hi_codex.codex.faults import Fault
from hi_codex.run.data.record import Ending, ExitCode
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.data.state import CheckFailure
from hi_codex.text import tail

_HINT = '--followup "HINT"'
_CIRCLING = "Codex kept repeating the same work and never answered. It needs a hint."

DONE = Ending("finish", ExitCode.COMPLETE, model_usable=True)
CIRCLING = Ending("fail", ExitCode.SPENT, _CIRCLING, _HINT, model_usable=True)


def failure(fault: Fault, comment: str = "") -> Ending:
    reason = "\n".join(filter(None, [fault.message, comment, fault.remedy]))
    return Ending("fail", ExitCode.FAILED, reason, fault=fault.kind)


def needs_input(question: Question | None, *, blocked: bool, sandbox: str | None) -> Ending:
    reason, options = "Codex needs an answer.", ""
    if blocked:
        reason = "The sandbox stopped Codex, and nobody was there to approve."
        options = "-s workspace-write" if sandbox == "read-only" else ""
    return Ending("stop", ExitCode.NEEDS_INPUT, reason, options, True, question)


def workspace_lost(saved: SavedRun) -> Ending:
    reason = f"The workspace {saved.workspace} was moved or removed. Put it back before you resume."
    return Ending("fail", ExitCode.FAILED, reason)


def set_up_failed(command: str, exit_code: int | None, output: str) -> Ending:
    how = "timed out" if exit_code is None else f"failed with exit code {exit_code}"
    reason = f"The set-up `{command}` {how}: {tail(output, 1000)}"
    remedy = 'Correct "worktree.setup", or install what it needs.'
    return Ending("fail", ExitCode.BAD_USAGE, f"{reason}\n{remedy}")


def not_protected(paths: Sequence[str]) -> Ending:
    reason = (
        "No pass can count, because these protected files changed while the checks ran or cannot "
        f"be put back: {', '.join(paths[:20])}. Look at them, or narrow --protect."
    )
    return Ending("fail", ExitCode.FAILED, reason, model_usable=True)


def unresolved(paths: list[str]) -> Ending:
    reason = f"Conflict markers remain in {', '.join(paths[:20])}. Codex needs a hint."
    return Ending("fail", ExitCode.SPENT, reason, _HINT, model_usable=True)


def not_committed(error: str) -> Ending:
    reason = f"The work could not be committed: {error}\nMend that, and resume the run."
    return Ending("fail", ExitCode.FAILED, reason, model_usable=True)


def check_cannot_run(check: CheckFailure, *, before_work: bool = False) -> Ending:
    reason = (
        f"The check `{check.command}` cannot be run (exit {check.exit_code}): "
        f"{tail(check.output, 1000)}\nCorrect it, or install what it needs."
    )
    if before_work:
        reason += " If the goal is to make it run, add --no-check-first."
    return Ending("fail", ExitCode.BAD_USAGE, reason, "--until COMMAND", not before_work)


def check_never_passes(check: CheckFailure, how: str, turns: int) -> Ending:
    reason = f"`{check.command}` {how}, and {turns} turns in a row changed no file."
    return Ending("fail", ExitCode.SPENT, f"{reason} Codex needs a hint.", _HINT, model_usable=True)
