"""Finding questions and assumptions in the text of the agent's reply."""

import re
import textwrap

from hi_codex.codex.events import CommandRequest, Question
from hi_codex.records.evidence import Evidence
from hi_codex.records.run_record import Ending, ExitCode
from hi_codex.run.choices import closing_question_in, question_in
from hi_codex.run.state import RunState

NEEDS_INPUT_MARK = "NEEDS INPUT:"
ASSUMED_MARK = "ASSUMED:"

_FENCED_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_APPROVAL_BLOCK = re.compile(
    r"^ *(```+)approve *\r?\n(?!\s*\1)(.*?)^ *\1`* *\r?$", re.MULTILINE | re.DOTALL
)
_DECORATION = r"[ \t>#*_`-]*"  # models like to set a mark in bold, or as a heading
_DECLARATION = re.compile(
    rf"(?:^{_DECORATION}|(?<=[.!?] )[*_]*)NEEDS[ _]INPUT[*_`]*[:：][*_`]*(.*)",
    re.MULTILINE | re.DOTALL,
)
_ASSUMPTION = re.compile(rf"^{_DECORATION}ASSUMED[*_`]*[:：][*_`]*(.+)", re.MULTILINE)
_NOTHING = re.compile(r"\W*(?:none|no|nothing|n/a)\W*", re.IGNORECASE)


def is_plain_answer(evidence: Evidence) -> bool:
    """Return whether the turn is free of any question or blockage that could need a person."""
    asks = evidence.questions or evidence.blocked or declared_question(evidence.reply)
    return not (asks or closing_question(evidence.reply))


def only_asks(evidence: Evidence) -> bool:
    """Return whether the turn changed nothing, and its reply is mostly a question."""
    if evidence.has_changed_files or not (asked := closing_question(evidence.reply)):
        return False
    return 2 * sum(map(len, [asked.text, *asked.options])) > len(evidence.reply)


def declared_question(reply: str) -> Question | None:
    """Return the question that follows the mark that the agent was told to use, if any."""
    found = _DECLARATION.search(_FENCED_CODE.sub("", reply))
    if not found or _NOTHING.fullmatch(found[1]):
        asks_approval = _APPROVAL_BLOCK.search(reply)
        return Question(_FENCED_CODE.sub("", reply).strip() or reply) if asks_approval else None
    question = question_in(found[1])
    return question if question.text else Question(reply.strip(), question.options)


def closing_question(reply: str) -> Question | None:
    """Return what the reply asks at its end, with any options."""
    return closing_question_in(_FENCED_CODE.sub("", reply))


def stated_assumption(reply: str) -> str:
    """Return what the agent marked as assumed, or else its whole reply."""
    return " ".join(line.strip() for line in _ASSUMPTION.findall(reply)) or reply.strip()


def request_of(evidence: Evidence) -> CommandRequest | None:
    """Return the command that the agent asks to have approved, in its reply or by escalating."""
    declared = declared_question(evidence.reply)
    if declared and (block := _APPROVAL_BLOCK.search(evidence.reply)):
        return CommandRequest(
            textwrap.dedent(block[2].replace("\r\n", "\n")).strip(), reason=declared.text
        )
    return evidence.request


def needs_input(state: RunState, question: Question | None, evidence: Evidence) -> Ending:
    reason, options, request = "Codex needs an answer.", "", request_of(evidence)
    if evidence.blocked and state.record.sandbox == "read-only" and not request:
        options = "-s workspace-write"
        reason = "The sandbox stopped Codex, and nobody was there to approve."
        if state.is_read_only_by_default:
            reason = (
                "No sandbox was chosen, so Codex was read-only and could change nothing. If that "
                "was meant, pass `-s read-only` next time."
            )
    elif evidence.blocked or request:
        reason = "The sandbox stopped Codex, and it needs your approval."
        # Its own options, such as "Yes, allow it", would only send those words.
        question, request = question and Question(question.text), request or CommandRequest("")
    return Ending("stop", ExitCode.NEEDS_INPUT, reason, options, True, question, request=request)
