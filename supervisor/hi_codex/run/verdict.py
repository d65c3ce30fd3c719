"""What a turn that Codex has ended amounts to. Nothing here does I/O.

`why_unfinished` says whether the turn must go on. If it need not, `judge` gives its outcome.
"""

from enum import Enum, auto
from typing import NamedTuple

from hi_codex.codex.events import Question
from hi_codex.records.evidence import Evidence, Unfinished
from hi_codex.records.run_record import Outcome
from hi_codex.run.questions import closing_question, declared_question


class Undecided(Enum):
    """What the verdict still lacks."""

    CHECKS_FAILED = auto()  # the agent needs nobody, so it can try again
    CLOSING_QUESTION = auto()  # only a side call can tell a question from an offer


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
    evidence: Evidence, checks_pass: bool | None, *, checks_are_own: bool = True
) -> Verdict | Undecided:
    """Decide the turn's outcome, from the strongest evidence to the weakest.

    `checks_pass` is None without checks. A batch's shared checks never outrank a question.
    """
    if checks_pass and checks_are_own:
        return Verdict(Outcome.VERIFIED)
    blocked = evidence.blocked is not None
    if evidence.questions:
        return Verdict(Outcome.NEEDS_INPUT, _as_one(evidence.questions), blocked)
    if declared := declared_question(evidence.reply):
        return Verdict(Outcome.NEEDS_INPUT, declared, blocked)
    if blocked:
        return Verdict(Outcome.NEEDS_INPUT, Question(evidence.reply.strip()), blocked)
    changed = evidence.worked if evidence.changed_files is None else evidence.changed_files
    if not changed and (closing := closing_question(evidence.reply)):
        if evidence.reply_is_final is None:
            return Undecided.CLOSING_QUESTION
        if not evidence.reply_is_final:
            return Verdict(Outcome.NEEDS_INPUT, closing)
    if checks_pass is None:
        return Verdict(Outcome.FINISHED)
    return Verdict(Outcome.VERIFIED) if checks_pass else Undecided.CHECKS_FAILED


def _as_one(questions: list[Question]) -> Question:
    if len(questions) == 1:
        return questions[0]
    lines = (
        f"{one.text} ({' / '.join(one.options)})" if one.options else one.text for one in questions
    )
    return Question("\n".join(lines))
