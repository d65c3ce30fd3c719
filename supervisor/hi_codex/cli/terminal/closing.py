"""The block that closes a run: doubts, outcome, change, check, cost and the next command."""

from collections.abc import Iterator

from hi_codex.errors import HiCodexError
from hi_codex.recap.language import language_of_page
from hi_codex.records.run_record import RunRecord
from hi_codex.status.account import account_of, change_notes, count_of_files
from hi_codex.status.commands import NextCommand, Purpose
from hi_codex.status.status import status_of
from hi_codex.status.wording import asking_lines
from hi_codex.text import duration, one_line, plural

_MOST_FILES = 3

LineCounts = tuple[int, int]  # added and removed


def closing_lines(record: RunRecord, counts: LineCounts | None, *, at_prompt: bool) -> list[str]:
    account, command = account_of(record), status_of(record).next
    spent = f"{plural(record.turns, 'turn')} and {plural(record.usage.total, 'token')}"
    return [
        *account.lines("Doubts"),
        *record.reason.splitlines(),
        *asking_lines(record),
        *_change(record, counts),
        *account.lines("Checks", "Assumptions", "What is left"),
        f"It took {duration(record.elapsed)}, {spent}.",
        (at_prompt and _next_at_prompt(record, command)) or command.line,
    ]


def line_counts(record: RunRecord) -> LineCounts | None:
    """Count the run's added and removed lines. Return None without changes or checkpoints."""
    if not count_of_files(record):
        return None
    from hi_codex.jobs.run_job import RunJob

    try:
        files = RunJob(record.id).changes().files()
    except (HiCodexError, OSError):
        return None
    added = sum(file.added_lines or 0 for file in files)
    return added, sum(file.removed_lines or 0 for file in files)


def _change(record: RunRecord, counts: LineCounts | None) -> Iterator[str]:
    tr, count = language_of_page(record.goal), count_of_files(record)
    size = tr("{files} changed", files=tr.counted(count, "file"))
    if counts and any(counts):
        size += f" (+{counts[0]:,} -{counts[1]:,})"
    names = [one_line(file.path, 200) for file in record.files[:_MOST_FILES]]
    if names and count > len(names):
        names.append(tr("{count} more", count=count - len(names)))
    yield f"{size}: {', '.join(names)}" if names else f"{size}."
    yield from change_notes(record, tr)


def _next_at_prompt(record: RunRecord, command: NextCommand) -> str | None:
    """Say what to type next, or return None if carrying on needs a new command line."""
    if command.needs_options or command.purpose is Purpose.APPROVE:
        return None
    if record.question:
        return "Type your answer" + (" or its number." if record.question.options else ".")
    if command.purpose is Purpose.CARRY_ON:
        return "Type /retry to carry on, or a new message."
    if count_of_files(record):
        return "Type /diff to review, /undo to take it back, or a new message."
    return "Type a new message, or /quit to leave."
