"""What a turn that Codex has ended amounts to. Nothing here does I/O.

`why_unfinished` says whether the turn must go on. If it need not, `judge` gives its outcome.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from hi_codex.codex.events import Question
from hi_codex.run.data.evidence import Evidence, Unfinished
from hi_codex.run.data.record import Outcome

NEEDS_INPUT_MARK = "NEEDS INPUT:"
ASSUMED_MARK = "ASSUMED:"

_FENCED_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_DECORATION = r"[ \t>#*_`-]*"  # models like to set a mark in bold, or as a heading
_DECLARATION = re.compile(
    rf"(?:^{_DECORATION}|(?<=[.!?] )[*_]*)NEEDS[ _]INPUT[*_`]*[:：][*_`]*(.*)",
    re.MULTILINE | re.DOTALL,
)
_ASSUMPTION = re.compile(rf"^{_DECORATION}ASSUMED[*_`]*[:：][*_`]*(.+)", re.MULTILINE)
_NOTHING = re.compile(r"\W*(?:none|no|nothing|n/a)\W*", re.IGNORECASE)
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)]|[A-Za-z][.)])\s+(.+)")
_QUESTION_MARK = re.compile(r"[?？؟](?:[\s*_\"”’)）]|$)|？")


class Undecided(Enum):
    """What the verdict still lacks."""

    CHECKS_FAILED = auto()  # the agent needs nobody, so it can try again
    CLOSING_QUESTION = auto()  # only a side call can tell a question from an offer


class Verdict(NamedTuple):
    outcome: Outcome
    question: Question | None = None
    needs_permission: bool = False  # no assumption can stand in for that


def why_unfinished(evidence: Evidence) -> Unfinished | None:
    """An agent that waits for a person is never pressed to go on."""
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


def judge(evidence: Evidence, checks_pass: bool | None) -> Verdict | Undecided:
    """The evidence is weighed from the strongest down. `checks_pass` is None without checks."""
    if checks_pass:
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
    return Verdict(Outcome.FINISHED) if checks_pass is None else Undecided.CHECKS_FAILED


def is_plain_answer(evidence: Evidence) -> bool:
    """Whether nothing in the turn could call for a person, whatever the files show."""
    asks = evidence.questions or evidence.blocked or declared_question(evidence.reply)
    return not (asks or closing_question(evidence.reply))


def declared_question(reply: str) -> Question | None:
    """What follows the mark that the agent was told to use."""
    found = _DECLARATION.search(_FENCED_CODE.sub("", reply))
    if not found or _NOTHING.fullmatch(found[1]):
        return None
    text, options = _split_options(found[1])
    return Question(text or reply.strip(), options)


def closing_question(reply: str) -> Question | None:
    """The reply's last paragraph, with the options after it, if it asks something."""
    text, options = _split_options(_FENCED_CODE.sub("", reply))
    paragraph = text.rpartition("\n\n")[2]
    if _QUESTION_MARK.search(paragraph):
        return Question(paragraph, options)
    if any(map(_QUESTION_MARK.search, options)):  # a list of questions
        return Question("\n".join([paragraph, *options]).strip())
    return None


def stated_assumption(reply: str) -> str:
    """What the agent marked as assumed, or else its whole reply."""
    return " ".join(line.strip() for line in _ASSUMPTION.findall(reply)) or reply.strip()


def _split_options(text: str) -> tuple[str, tuple[str, ...]]:
    lines, options = text.strip().splitlines(), list[str]()
    while lines and ((item := _LIST_ITEM.fullmatch(lines[-1])) or not lines[-1].strip()):
        lines.pop()
        options += [item[1].strip()] if item else []
    return "\n".join(lines).strip(), tuple(reversed(options))


def _as_one(questions: list[Question]) -> Question:
    if len(questions) == 1:
        return questions[0]
    lines = (
        f"{one.text} ({' / '.join(one.options)})" if one.options else one.text for one in questions
    )
    return Question("\n".join(lines))
