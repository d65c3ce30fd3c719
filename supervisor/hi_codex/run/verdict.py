"""What a turn that Codex has ended amounts to. Nothing here does I/O.

`why_unfinished` says whether the turn must go on. If it need not, `judge` gives its outcome.
"""

from enum import Enum, auto
from typing import NamedTuple

from hi_codex.codex.events import Question
from hi_codex.records.evidence import Evidence, Unfinished
from hi_codex.records.run_record import Outcome
from hi_codex.run.choices import as_one
from hi_codex.run.questions import closing_question, declared_question, request_of


class Undecided(Enum):
    """Why the turn has no outcome yet."""

    CHECKS_FAILED = auto()  # the agent needs nobody, so it can try again
    WORK_LEFT = auto()  # the audit found that, and the agent can go on
    UNAUDITED = auto()


class AuditState(NamedTuple):
    """What is known of the turn's audit."""

    is_due: bool = False
    verdict: str | None = None  # None if there was no audit
    question: Question | None = None


_NO_AUDIT = AuditState()


class Verdict(NamedTuple):
    outcome: Outcome
    question: Question | None = None
    needs_permission: bool = False  # no assumption can stand in for that


def why_unfinished(evidence: Evidence) -> Unfinished | None:
    """Return why the turn must go on, or None. An agent that waits for a person need not."""
    if evidence.questions or declared_question(evidence.reply):
        return None
    if not evidence.reply.strip():
        return Unfinished.NO_REPLY
    if evidence.is_remark:
        return Unfinished.REMARK
    if evidence.blocked:
        return None
    if evidence.subagent_cut_off:
        return Unfinished.SUBAGENT
    return Unfinished.ACTIVE_GOAL if evidence.goal_active else None


def judge(
    evidence: Evidence,
    checks_pass: bool | None,
    audit: AuditState = _NO_AUDIT,
    *,
    checks_were_failing: bool = False,
) -> Verdict | Undecided:
    """Decide the turn's outcome, from the strongest evidence to the weakest.

    `checks_pass` is None without checks. Only checks that the work has made pass outrank a
    question, and nothing outranks a request for approval. The audit can withhold "done", but never
    grants it against a check or a question.
    """
    is_mended = bool(checks_pass and checks_were_failing and not request_of(evidence))
    if not is_mended and (asked := _plainly_asked(evidence)):
        return asked
    closing = None if evidence.has_changed_files or is_mended else closing_question(evidence.reply)
    if checks_pass is False and not closing:
        return Undecided.CHECKS_FAILED
    if audit.is_due:
        return Undecided.UNAUDITED
    if audit.verdict == "needs_input":
        return _plainly_asked(evidence) or Verdict(Outcome.NEEDS_INPUT, closing or audit.question)
    if audit.verdict is None and closing:  # nothing can tell it from an offer, so do not guess
        return Verdict(Outcome.NEEDS_INPUT, closing)
    if checks_pass is False:
        return Undecided.CHECKS_FAILED
    if audit.verdict == "partial":
        return Undecided.WORK_LEFT
    return Verdict(Outcome.VERIFIED if checks_pass else Outcome.FINISHED)


def _plainly_asked(evidence: Evidence) -> Verdict | None:
    """Return the verdict on a turn that used the tool or the mark for questions, or was blocked."""
    blocked = evidence.blocked is not None
    if evidence.questions:
        return Verdict(Outcome.NEEDS_INPUT, as_one(evidence.questions), blocked)
    if declared := declared_question(evidence.reply):
        return Verdict(Outcome.NEEDS_INPUT, declared, blocked)
    return (
        Verdict(Outcome.NEEDS_INPUT, Question(evidence.reply.strip()), blocked) if blocked else None
    )
