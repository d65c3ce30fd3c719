"""The proposals to undo a run's work, and to take an undo back."""

from collections.abc import Collection, Iterator

from hi_codex.jobs.changes import REMARKS, not_covered_files
from hi_codex.jobs.proposals import ActionResult, Effect, Files, Hint, Hold, Part, Proposal
from hi_codex.records.run_record import RunRecord
from hi_codex.run.changes import undoing
from hi_codex.run.changes.undoing import Applied, UndoProposal
from hi_codex.text import plural

_KEPT = "Keep, because they were edited outside the run"


def propose_undo(
    record: RunRecord, turn: int | None, paths: Collection[str], hold: Hold | None
) -> Proposal:
    moment = "the run" if turn is None else f"turn {turn}"
    explanation = f"This puts the files back to before {moment}. Redo takes it back."
    return _proposal(undoing.plan_undo(record.id, turn, paths), explanation, record, hold)


def propose_redo(record: RunRecord, hold: Hold | None) -> Proposal:
    return _proposal(undoing.plan_redo(record.id), "This takes the latest undo back.", record, hold)


def _proposal(
    plan: UndoProposal, explanation: str, record: RunRecord, hold: Hold | None
) -> Proposal:
    def apply() -> ActionResult:
        if plan.is_empty and not plan.redo:
            return nothing
        # An empty redo is applied too, so that the next one reaches the undo before it.
        applied = undoing.apply(plan, hold() if hold else None)
        if plan.is_empty:
            return nothing
        return ActionResult(
            [*_done(plan, applied, record, verb)], succeeded=not applied.files.failed
        )

    verb = "redo" if plan.redo else "undo"
    no_change = f"There is nothing to {verb}."
    nothing = ActionResult([no_change])
    what = "" if plan.turn is None else f" from turn {plan.turn} on"
    return Proposal(
        question=f"{verb.title()} run {record.id}{what}?",
        explanation=no_change if plan.is_empty else explanation,
        parts=[*_planned(plan)],
        apply=apply,
        is_empty=plan.is_empty,
        details=plan.files.restore,
    )


def _planned(plan: UndoProposal) -> Iterator[Part]:
    files = plan.files
    remarks = {path: REMARKS[author] for path, author in plan.diff.remarks.items()}
    yield Files(Effect.RESTORED, "Restore", [*files.restore], remarks)
    yield Files(Effect.DELETED, "Delete", files.delete, remarks)
    yield Files(Effect.KEPT, _KEPT, files.kept)
    yield not_covered_files("Leave, because no checkpoint covers them", files.not_covered)
    if plan.was_killed:
        yield "The run was killed. Files deleted before hi-codex noticed count as deleted by it."
    if plan.has_head_moved:
        yield "HEAD has moved, and an undo leaves commits alone."
    if plan.head_command:
        yield Hint("To move it back as well", plan.head_command)


def _done(plan: UndoProposal, applied: Applied, before: RunRecord, verb: str) -> Iterator[Part]:
    done, branch = applied.files, before.worktree
    yield f"Restored {plural(len(done.restored), 'file')} and deleted {len(done.deleted):,}."
    yield Files(Effect.KEPT, _KEPT, sorted({*done.kept} - {*plan.files.kept}))
    yield Files(Effect.BLOCKING, "These could not be put back", [*done.failed], done.failed)
    if branch and applied.commit:
        yield f"The {verb} is committed on {branch.branch} as {applied.commit[:12]}."
        if branch.status == "landed":
            yield f"{branch.target} is unchanged until the run is landed again."
    if not plan.redo:
        yield Hint("To take this back", f"hi-codex redo {before.id}", "redo")
