"""The general ways in which work ends, and what the user is told of each.

Budgets, checks, questions and long waits build their endings in their own modules.
"""

from hi_codex.codex.faults import Fault
from hi_codex.records.run_record import Ending, ExitCode
from hi_codex.records.saved_run import SavedRun

HINT = '--followup "HINT"'
_CIRCLING = "Codex kept repeating the same work and never answered. It needs a hint."

DONE = Ending("finish", ExitCode.COMPLETE, model_usable=True)
REPEATING = Ending("fail", ExitCode.SPENT, _CIRCLING, HINT, model_usable=True)


def failure(fault: Fault, comment: str = "") -> Ending:
    reason = "\n".join(filter(None, [fault.message, comment, fault.remedy]))
    return Ending("fail", ExitCode.FAILED, reason, fault=fault.kind, by_outage=fault.is_outage)


def partly_done(*, is_stuck: bool) -> Ending:
    why = "The last turn brought no progress" if is_stuck else "Many turns have not finished it"
    reason = f"The goal is only partly met. {why}, so Codex needs a hint."
    return Ending("fail", ExitCode.SPENT, reason, HINT, model_usable=True)


def not_audited_again(problem: str) -> Ending:
    reason = f"An audit found work left, and the turn after it could not be audited: {problem}"
    return Ending("fail", ExitCode.SPENT, reason)


def not_audited_for_push(problem: str) -> Ending:
    reason = f"The work could not be audited, so it is not published as finished: {problem}"
    return Ending("fail", ExitCode.SPENT, reason)


def crashed(error: str) -> Ending:
    return Ending("fail", ExitCode.FAILED, f"hi-codex failed: {error}")


def workspace_lost(saved: SavedRun) -> Ending:
    reason = f"The workspace {saved.workspace} was moved or removed. Put it back before you resume."
    return Ending("fail", ExitCode.FAILED, reason)


def unresolved(paths: list[str]) -> Ending:
    reason = f"Conflict markers remain in {', '.join(paths[:20])}. Codex needs a hint."
    return Ending("fail", ExitCode.SPENT, reason, HINT, model_usable=True)


def not_committed(error: str) -> Ending:
    reason = f"The work could not be committed: {error}\nMend that, and resume the run."
    return Ending("fail", ExitCode.FAILED, reason, model_usable=True)
