"""`undo` and `redo`: putting a run's files back."""

from collections.abc import Iterator
from typing import Annotated

import typer

from hi_codex.cli.file_lists import listed, not_covered_lines
from hi_codex.cli.options import ConfigFile, Directory, RunName, Yes, find_run
from hi_codex.cli.output import require_consent, say, tell
from hi_codex.records.folder import current_record
from hi_codex.records.run_record import RunRecord
from hi_codex.run.changes import undoing
from hi_codex.run.changes.undoing import Applied, Proposal
from hi_codex.text import plural

_KEPT = "Keep, because they were edited outside the run"


def undo(
    run: RunName = None,
    turn: Annotated[
        int | None, typer.Option(metavar="N", help="Undo only this turn and the later ones.")
    ] = None,
    yes: Yes = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Put the files back to before a run. Your own later edits are kept."""
    _carry_out(undoing.plan_undo(find_run(run, directory, config), turn), yes)


def redo(
    run: RunName = None, yes: Yes = False, directory: Directory = None, config: ConfigFile = None
) -> None:
    """Take back a run's latest undo."""
    _carry_out(undoing.plan_redo(find_run(run, directory, config)), yes)


def _carry_out(proposal: Proposal, yes: bool) -> None:
    for line in plan_lines(proposal):
        say(line)
    if proposal.is_empty:
        if proposal.redo:
            undoing.apply(proposal)  # so that the next redo reaches the undo before this one
        return tell(f"There is nothing to {_verb(proposal)}.")
    require_consent(question_about(proposal), yes=yes)
    record = current_record(proposal.run_id)
    applied = undoing.apply(proposal)
    tell("\n".join(result_lines(proposal, applied, record, f"`hi-codex redo {record.id}`")))
    raise typer.Exit(1 if applied.files.failed else 0)


def question_about(proposal: Proposal) -> str:
    what = "" if proposal.turn is None else f" from turn {proposal.turn} on"
    return f"{_verb(proposal).title()} run {proposal.run_id}{what}?"


def result_lines(
    proposal: Proposal, applied: Applied, before: RunRecord, redo_command: str
) -> Iterator[str]:
    done, branch = applied.files, before.worktree
    yield f"Restored {plural(len(done.restored), 'file')} and deleted {len(done.deleted):,}."
    yield from listed(_KEPT, sorted({*done.kept} - {*proposal.files.kept}))
    failures = [f"{path} ({reason})" for path, reason in done.failed.items()]
    yield from listed("These could not be put back", failures)
    if branch and applied.commit:
        yield f"The {_verb(proposal)} is committed on {branch.branch} as {applied.commit[:12]}."
        if branch.status == "landed":
            yield f"{branch.target} is unchanged until `hi-codex land {before.id}`."
    if not proposal.redo:
        yield f"{redo_command} takes this back."


def plan_lines(proposal: Proposal) -> Iterator[str]:
    plan = proposal.files
    yield from listed("Restore", plan.restore)
    yield from listed("Delete", plan.delete)
    yield from listed(_KEPT, plan.kept)
    yield from not_covered_lines("Leave, because no checkpoint covers them", plan.not_covered)
    if proposal.was_killed:
        yield "The run was killed. Files deleted before hi-codex noticed count as deleted by it."
    if proposal.head_command:
        yield "HEAD has moved, and an undo leaves commits alone. To move it back as well, run:"
        yield f"  {proposal.head_command}"


def _verb(proposal: Proposal) -> str:
    return "redo" if proposal.redo else "undo"
