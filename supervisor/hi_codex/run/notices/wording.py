"""How a run's outcome and question are put to a person."""

import re
from collections.abc import Callable

from hi_codex.codex.events import Question, UsageWindow
from hi_codex.run.data.record import RunRecord, State
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.notices.titles import title_of
from hi_codex.text import cut_middle, duration, one_line, plural

_MOST_LINES = 8
_FAILURE = re.compile(r"\bFAIL(ED)?\b|^not ok\b|^(ERROR|error)\b|\berror( \w+|\[\w+])?:|^[✗✕×●] ")


def question_lines(question: Question) -> list[str]:
    return [question.text, *(f"{n}. {option}" for n, option in enumerate(question.options, 1))]


def answer_command(run_id: str, options: str = "") -> str:
    if options:
        return f'hi-codex --resume --run {run_id} {options} --followup "ANSWER"'
    return f'hi-codex send {run_id} "ANSWER"'


def outcome_lines(record: RunRecord) -> list[str]:
    """List the facts that tell finished work from a turn that did nothing."""
    lines = [*doubt_lines(record), f"{plural(record.files_changed, 'file')} changed."]
    if record.sandbox == "read-only":
        lines.append("The sandbox was read-only, so Codex could not write (-s workspace-write).")
    checks = ", ".join(f"`{check}`" for check in record.checks)
    if record.verified:
        lines.append(f"Verified by {checks}.")
    elif checks:
        lines.append(f"Not verified: {checks} has not passed.")
    elif record.state is State.COMPLETE:
        lines.append("Not verified: no --until check was given.")
    if record.passed_before is not None:
        before = "passed already" if record.passed_before else "failed"
        lines.append(f"Before the work, the checks {before}.")
    if record.failed_check:
        lines += [f"  {line}" for line in telling_lines(record.failed_check.output)]
    if record.reviewed and not any(one.kind.startswith("review") for one in record.doubts):
        lines.append("A review of the diff found nothing.")
    if len(record.models) > 1:
        lines.append(f"Models: {', '.join(record.models)}.")
    for one in record.assumptions:
        lines.append(
            f'Asked "{one_line(one.question, 200)}" and assumed: {one.assumed or "not said"}'
        )
    if record.test_files_changed:
        lines.append(f"Test files changed: {', '.join(record.test_files_changed)}.")
    if record.left_running:
        lines.append(f"Left running: {'; '.join(record.left_running)}")
    if record.undone:
        lines.append(f"Changes were undone. `hi-codex redo {record.id}` brings them back.")
    if branch := record.worktree:
        advice = f"`hi-codex land {record.id}` merges it" if branch.status == "open" else ""
        lines.append(f"The work is on {branch.branch}: {advice or f'it was {branch.status}'}.")
    return lines


def window_text(window: UsageWindow) -> str:
    span = f"{duration(window.minutes * 60)} " if window.minutes else ""
    return f"{span}window {window.used_percent:.0f}% used"


def doubt_lines(record: RunRecord) -> list[str]:
    lines = [f"Doubt: {doubt.text}" for doubt in record.doubts[:_MOST_LINES]]
    if (more := len(record.doubts) - len(lines)) > 0:
        lines.append(f"`hi-codex show {record.id} --json` has {plural(more, 'more doubt')}.")
    return lines


def telling_lines(output: str) -> list[str]:
    """Pick the lines of a failed check's output that name a failure, or else its last ones."""
    lines = [one_line(line, 200) for line in output.splitlines() if line.strip()]
    return [line for line in lines if _FAILURE.search(line)][-_MOST_LINES:] or lines[-3:]


def commit_message(saved: SavedRun, mask: Callable[[str], str]) -> str:
    """Write a turn's commit message. Its subject is the goal, or in later turns the reply."""
    record, reply = saved.record, "" if saved.turn else mask(saved.reply).strip()
    said = reply if record.turns > 1 and reply else mask(saved.goal)
    subject = one_line(f"{'Unfinished: ' if saved.turn else ''}{title_of(said)}", 72)
    parts = [subject, cut_middle(reply, 4000), f"Hi-Codex-Run: {record.id}, turn {record.turns}"]
    return "\n\n".join(filter(None, parts)) + "\n"
