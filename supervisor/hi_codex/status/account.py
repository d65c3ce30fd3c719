"""One account of a whole run, from its record and the digests of its summaries. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hi_codex.codex.events import FileChange
from hi_codex.recap.digest import Digest
from hi_codex.recap.language import ENGLISH, Language, language_of_page
from hi_codex.recap.markdown import bullets, code, plain
from hi_codex.records.run_record import RunRecord, State
from hi_codex.status.actions import actions_for, is_in_review
from hi_codex.status.approvals import decision_line
from hi_codex.status.cautions import doubt_lines, left_out_lines, remaining_of
from hi_codex.status.disposal import Disposal, disposal_of
from hi_codex.status.styles import OUTCOME_STYLES
from hi_codex.status.wording import failure_lines, pull_request_line
from hi_codex.text import one_line, plural, some_paths

_MOST_FILES = 12
_MOST_POINTS = 8
_LINE_CHARACTERS = 500
_BRANCHES = {
    "open": "The work is on {branch}: `hi-codex land {id}` merges it.",
    "landed": "The work is on {branch}: it was landed.",
    "merged": "The work is on {branch}: it was merged into its batch's branch.",
    "discarded": "The work is on {branch}: it was discarded.",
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
        """Return the lines of the named sections, in that order and without headings."""
        by_name = {section.name: section.lines for section in self.sections}
        return [line for name in names for line in by_name.get(name, ())]


def account_of(record: RunRecord, digests: Sequence[Digest] = ()) -> Account:
    """Build the account from the record and any digests, which must be oldest first."""
    narrated = [digest for digest in digests if digest.headline]
    text, named = (narrated[-1].headline, narrated[-1].language) if narrated else (record.goal, "")
    tr = language_of_page(text, named)
    decisions = [decision for digest in digests for decision in digest.decisions]
    sections = {
        "Goal": [one_line(record.goal, _LINE_CHARACTERS)],
        "Outcome": [*_outcome(record, tr), *_latest([one.headline for one in narrated], tr)],
        "Changes": _changes(record, tr),
        "Checks": _checks(record, tr),
        "Doubts": _doubts(record, digests, tr),
        "Assumptions": _assumptions(record, tr),
        "Key decisions": _latest(decisions, tr),
        "What is left": _left(record, digests, tr),
    }
    filled = {name: list(filter(None, lines)) for name, lines in sections.items()}
    return Account([Section(name, tr(name), lines) for name, lines in filled.items() if lines])


def outcome_lines(record: RunRecord) -> list[str]:
    """List the facts that tell finished work from a turn that did nothing, doubts first."""
    return [
        *_doubts(record, (), ENGLISH),
        f"{plural(count_of_files(record), 'file')} changed.",
        *change_notes(record, ENGLISH),
        *_checks(record, ENGLISH),
        *_assumptions(record, ENGLISH),
        *_left(record, (), ENGLISH),
    ]


def count_of_files(record: RunRecord) -> int:
    """Count the files that the whole run has changed."""
    return max(record.file_count or 0, len(record.files))


def doubted_first(files: Iterable[FileChange], record: RunRecord) -> list[FileChange]:
    """Order the files so that a short list has those that the run's doubts are about."""
    doubted = {doubt.path for doubt in record.doubts}
    return sorted(files, key=lambda file: file.path not in doubted)


def _outcome(record: RunRecord, tr: Language) -> Iterator[str]:
    outcome = record.outcome
    yield tr(f"{OUTCOME_STYLES[outcome].label}." if outcome else "Still at work.")
    yield record.audit.done if record.audit and not record.undone else ""
    yield from record.reason.splitlines()  # whole, since it ends with the remedy
    if record.question:
        yield one_line(record.question.text, _LINE_CHARACTERS)


def _changes(record: RunRecord, tr: Language) -> Iterator[str]:
    count, shown = count_of_files(record), doubted_first(record.files, record)[:_MOST_FILES]
    yield tr("{files} changed.", files=tr.counted(count, "file"))
    names = [f"{tr(file.kind)} {code(file.path)}" for file in shown]
    if names and count > len(names):
        names.append(tr("{count} more", count=count - len(names)))
    yield ", ".join(names)
    yield from change_notes(record, tr)


def change_notes(record: RunRecord, tr: Language) -> Iterator[str]:
    """Yield remarks on the changes, such as which models made them and their branch."""
    if record.ended and record.files_changed != count_of_files(record):
        # Otherwise a follow-up that did nothing would look like work.
        yield tr(
            "The latest request changed {files}.", files=tr.counted(record.files_changed, "file")
        )
    if record.edited_outside:
        yield tr("Changed outside the run: {files}.", files=some_paths(record.edited_outside))
    yield from (decision_line(one) for one in record.approvals if one.decision)
    if len(record.models) > 1:
        yield tr("Models: {models}.", models=", ".join(record.models))
    if record.undone:
        yield tr("Changes were undone. `hi-codex redo {id}` brings them back.", id=record.id)
    if (branch := record.worktree) and branch.commit_error and branch.status == "open":
        yield tr("The latest work is in {path}, and could not be committed.", path=branch.path)
    elif (
        branch
        and branch.status == "open"
        and ("land" not in actions_for(record) or is_in_review(record))
    ):
        yield tr("Its branch is {branch}.", branch=branch.branch)
    elif branch:
        status = "merged" if disposal_of(record) is Disposal.MERGED else branch.status
        yield tr(_BRANCHES[status], branch=branch.branch, id=record.id)
    if record.pull_request:
        yield pull_request_line(record.pull_request)
    yield from left_out_lines(record, tr)


def _checks(record: RunRecord, tr: Language) -> Iterator[str]:
    checks = ", ".join(map(code, record.checks))
    if record.verified:
        yield tr("Verified by {checks}.", checks=checks)
    elif checks and record.tree in record.passed_trees:
        yield tr("Not verified: {checks} passed, but the work is not finished.", checks=checks)
    elif checks:
        yield tr("Not verified: {checks} has not passed.", checks=checks)
    elif record.state is State.COMPLETE:
        yield tr("Not verified: no --until check was given.")
    if record.failed_check:
        yield from (code(line, 200) for line in failure_lines(record.failed_check.output))
    if record.passed_before:
        yield tr("Before the work, the checks passed already.")
    elif record.passed_before is not None:
        yield tr("Before the work, the checks failed.")
    if record.state is State.COMPLETE and record.audit and not record.undone:
        yield tr("An audit found the goal met.")
    elif record.state is State.COMPLETE and all(one.kind != "not_audited" for one in record.doubts):
        yield tr("Nothing judged whether the goal was met.")
    if record.reviewed and not any(one.kind.startswith("review") for one in record.doubts):
        yield tr("A review of the diff found nothing.")


def _doubts(record: RunRecord, digests: Sequence[Digest], tr: Language) -> Iterator[str]:
    yield from doubt_lines(record)
    if record.sandbox == "read-only":
        yield tr("The sandbox was read-only, so Codex could not write (-s workspace-write).")
    added = {change.path for change in record.files if change.kind == "added"}
    if old_tests := [path for path in record.test_files_changed if path not in added]:
        yield tr("Test files changed: {files}.", files=", ".join(old_tests))
    if any(digest.incomplete for digest in digests):
        yield tr("Part of Codex's own record could not be read, so work may be missing here.")


def _assumptions(record: RunRecord, tr: Language) -> Iterator[str]:
    for one in record.assumptions:
        asked, assumed = one_line(one.question, 200), one.assumed or tr("not said")
        yield tr('Asked "{asked}" and assumed: {assumed}', asked=asked, assumed=assumed)


def _left(record: RunRecord, digests: Sequence[Digest], tr: Language) -> Iterator[str]:
    yield from (tr("Left: {point}", point=point) for point in remaining_of(record))
    if record.queued:
        yield tr(
            "Still queued, and sent on a resume: {messages}."
            if record.ended
            else "Still queued: {messages}.",
            messages=tr.counted(record.queued, "message"),
        )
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
    """Return the distinct points in order, dropping the earliest if there are too many."""
    distinct = list(dict.fromkeys(points))
    if (earlier := len(distinct) - _MOST_POINTS) > 0:
        return [
            tr("({count} earlier ones are in the summaries)", count=earlier),
            *distinct[earlier:],
        ]
    return distinct
