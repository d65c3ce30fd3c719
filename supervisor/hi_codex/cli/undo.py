"""`undo` and `redo`: putting a run's files back."""

from collections.abc import Iterator
from typing import Annotated

import typer

from hi_codex.cli.file_lists import listed, not_covered_lines
from hi_codex.cli.options import ConfigFile, Directory, RunName, Yes, find_run
from hi_codex.cli.output import require_consent, say, tell
from hi_codex.run.review import undoing
from hi_codex.run.review.undoing import Proposal
from hi_codex.run.storage.folder import current_record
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
    verb, run_id = "redo" if proposal.redo else "undo", proposal.run_id
    for line in _plan_lines(proposal):
        say(line)
    if proposal.is_empty:
        if proposal.redo:
            undoing.apply(proposal)  # so that the next redo reaches the undo before this one
        return tell(f"There is nothing to {verb}.")
    what = "" if proposal.turn is None else f" from turn {proposal.turn} on"
    require_consent(f"{verb.title()} run {run_id}{what}?", yes=yes)
    branch = current_record(run_id).worktree
    applied = undoing.apply(proposal)
    done = applied.files
    failures = [f"{path} ({reason})" for path, reason in done.failed.items()]
    lines = [
        f"Restored {plural(len(done.restored), 'file')} and deleted {len(done.deleted):,}.",
        *listed(_KEPT, sorted({*done.kept} - {*proposal.files.kept})),
        *listed("These could not be put back", failures),
    ]
    if branch and applied.commit:
        lines.append(f"The {verb} is committed on {branch.branch} as {applied.commit[:12]}.")
        if branch.status == "landed":
            lines.append(f"{branch.target} is unchanged until `hi-codex land {run_id}`.")
    if not proposal.redo:
        lines.append(f"`hi-codex redo {run_id}` takes this back.")
    tell("\n".join(lines))
    raise typer.Exit(1 if failures else 0)


def _plan_lines(proposal: Proposal) -> Iterator[str]:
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
