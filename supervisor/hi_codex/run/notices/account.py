"""One account of a whole run, from its record and the digests of its summaries. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hi_codex.recap.digest import Digest
from hi_codex.recap.language import Language, language_of_page
from hi_codex.recap.markdown import bullets, code, plain
from hi_codex.run.data.record import Outcome, RunRecord, State
from hi_codex.text import one_line

_MOST_FILES = 20
_MOST_POINTS = 8
_LINE_CHARACTERS = 500
_OUTCOMES = {
    None: "Still at work.",
    Outcome.VERIFIED: "Done and verified.",
    Outcome.FINISHED: "Done.",
    Outcome.NEEDS_INPUT: "Needs input.",
    Outcome.SPENT: "Spent.",
    Outcome.FAILED: "Failed.",
    Outcome.STOPPED: "Stopped.",
}


@dataclass(frozen=True)
class Section:
    name: str  # its heading in English, by which a caller can pick it
    heading: str
    lines: list[str]  # plain text, with commands and paths in backticks


@dataclass(frozen=True)
class Account:
    sections: list[Section]  # none is empty

    def markdown(self) -> str:
        parts = (f"## {one.heading}\n\n{bullets(map(plain, one.lines))}" for one in self.sections)
        return "\n\n".join(parts)

    def lines(self, *names: str) -> list[str]:
        """Those of the sections named, without headings."""
        return [line for one in self.sections if one.name in names for line in one.lines]


def account_of(record: RunRecord, digests: Sequence[Digest] = ()) -> Account:
    """`digests` are oldest first. Without any, the account is what the record alone can tell."""
    narrated = [digest for digest in digests if digest.headline]
    text, named = (narrated[-1].headline, narrated[-1].language) if narrated else (record.goal, "")
    tr = language_of_page(text, named)
    decisions = [decision for digest in digests for decision in digest.decisions]
    sections = {
        "Goal": [one_line(record.goal, _LINE_CHARACTERS)],
        "Outcome": [
            one_line(f"{tr(_OUTCOMES[record.outcome])} {record.reason}", _LINE_CHARACTERS),
            *_latest([digest.headline for digest in narrated], tr),
        ],
        "Changes": _changes(record, tr),
        "Checks": _checks(record, tr),
        "Doubts": _doubts(record, digests, tr),
        "Assumptions": _assumptions(record, tr),
        "Key decisions": _latest(decisions, tr),
        "What is left": _left(record, digests, tr),
    }
    filled = {name: list(filter(None, lines)) for name, lines in sections.items()}
    return Account([Section(name, tr(name), lines) for name, lines in filled.items() if lines])


def _changes(record: RunRecord, tr: Language) -> Iterator[str]:
    count = len(record.files)
    yield tr("{files} changed.", files=tr.counted(count, "file"))
    yield from (f"{tr(file.kind)} {code(file.path)}" for file in record.files[:_MOST_FILES])
    if count > _MOST_FILES:
        yield tr("{count} more", count=count - _MOST_FILES)


def _checks(record: RunRecord, tr: Language) -> Iterator[str]:
    checks = ", ".join(map(code, record.checks))
    if record.verified:
        yield tr("Verified by {checks}.", checks=checks)
    elif checks:
        yield tr("Not verified: {checks} has not passed.", checks=checks)
    elif record.state is State.COMPLETE:
        yield tr("Not verified: no --until check was given.")


def _doubts(record: RunRecord, digests: Sequence[Digest], tr: Language) -> Iterator[str]:
    if record.sandbox == "read-only":
        yield tr("The sandbox was read-only, so Codex could not write (-s workspace-write).")
    if record.test_files_changed:
        yield tr("Test files changed: {files}.", files=", ".join(record.test_files_changed))
    if any(digest.incomplete for digest in digests):
        yield tr("Part of Codex's own record could not be read, so work may be missing here.")


def _assumptions(record: RunRecord, tr: Language) -> Iterator[str]:
    for one in record.assumptions:
        asked, assumed = one_line(one.question, 200), one.assumed or tr("not said")
        yield tr('Asked "{asked}" and assumed: {assumed}', asked=asked, assumed=assumed)


def _left(record: RunRecord, digests: Sequence[Digest], tr: Language) -> Iterator[str]:
    if record.question:
        yield tr("Answer: {question}", question=one_line(record.question.text, _LINE_CHARACTERS))
    if record.queued:
        yield tr("Still queued: {messages}.", messages=tr.counted(record.queued, "message"))
    if record.left_running:
        yield tr("Left running: {processes}", processes="; ".join(record.left_running))
    # A later summary replaces what an earlier one had left, and so does the end of the work.
    latest = next((digest for digest in reversed(digests) if digest.left is not None), None)
    if latest is None or not latest.left:
        return
    if latest is digests[-1] and latest.final:
        yield from latest.left[:_MOST_POINTS]
    elif record.state is not State.COMPLETE:
        steps = "; ".join(latest.left[:_MOST_POINTS])
        yield tr("As of an earlier summary: {steps}", steps=steps)


def _latest(points: Sequence[str], tr: Language) -> list[str]:
    """Each point once, in order. The earliest give way where there are too many."""
    distinct = list(dict.fromkeys(points))
    if (earlier := len(distinct) - _MOST_POINTS) > 0:
        return [
            tr("({count} earlier ones are in the summaries)", count=earlier),
            *distinct[earlier:],
        ]
    return distinct
