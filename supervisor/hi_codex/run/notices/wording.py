"""How a run's outcome and question are put to a person."""

from hi_codex.codex.events import Question
from hi_codex.run.data.record import RunRecord, State
from hi_codex.text import one_line, plural


def question_lines(question: Question) -> list[str]:
    return [question.text, *(f"{n}. {option}" for n, option in enumerate(question.options, 1))]


def answer_command(run_id: str, options: str = "") -> str:
    if options:
        return f'hi-codex --resume --run {run_id} {options} --followup "ANSWER"'
    return f'hi-codex send {run_id} "ANSWER"'


def outcome_lines(record: RunRecord) -> list[str]:
    """The facts that tell finished work from a turn that did nothing."""
    lines = [f"{plural(record.files_changed, 'file')} changed."]
    if record.sandbox == "read-only":
        lines.append("The sandbox was read-only, so Codex could not write (-s workspace-write).")
    checks = ", ".join(f"`{check}`" for check in record.checks)
    if record.verified:
        lines.append(f"Verified by {checks}.")
    elif checks:
        lines.append(f"Not verified: {checks} has not passed.")
    elif record.state is State.COMPLETE:
        lines.append("Not verified: no --until check was given.")
    for one in record.assumptions:
        lines.append(
            f'Asked "{one_line(one.question, 200)}" and assumed: {one.assumed or "not said"}'
        )
    if record.test_files_changed:
        lines.append(f"Test files changed: {', '.join(record.test_files_changed)}.")
    if record.left_running:
        lines.append(f"Left running: {'; '.join(record.left_running)}")
    return lines
