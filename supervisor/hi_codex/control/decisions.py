"""Land, discard, undo and redo. Each is shown as a plan, and acts only on that same plan."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from hi_codex.control.steering import Refusal, fingerprint, require_run
from hi_codex.errors import HiCodexError
from hi_codex.records.run_record import RunRecord
from hi_codex.run.changes import branches, run_branches, undoing
from hi_codex.status.wording import telling_lines
from hi_codex.text import plural, printable
from hi_codex.workspace.commits import Unlanded
from hi_codex.workspace.landing import Landing, Verdict

_MOST_NAMED = 10  # in a sentence; a plan lists every file
_OBSTACLES = {
    Verdict.NOTHING_TO_LAND: "{target} already has all of this work.",
    Verdict.UNCOMMITTED: "The worktree has changes that its branch lacks. Commit or remove them.",
    Verdict.CONFLICT: "The work conflicts with what {target} has gained since.",
    Verdict.IN_THE_WAY: "Uncommitted work in your checkout is in the way. Commit or stash it.",
    Verdict.TARGET_BUSY: "A merge, a rebase or a bisection of {target} is under way. Finish it.",
    Verdict.CHECK_FAILED: "A check fails on the files that would land in {target}.",
    Verdict.OUTDATED: "A branch has moved meanwhile. Look at the plan again.",
}


class Decision(StrEnum):
    LAND = "land"
    HAND_BACK = "hand-back"
    DISCARD = "discard"
    UNDO = "undo"
    REDO = "redo"


class Effect(StrEnum):
    """What a plan says of a file."""

    CHANGED = "changed"
    BLOCKING = "blocking"
    RESTORED = "restored"
    DELETED = "deleted"
    LOST = "lost"
    KEPT = "kept"
    NOT_COVERED = "notCovered"


class Plan(msgspec.Struct, rename="camel"):
    id: str  # confirms the plan, and lapses when the plan changes
    possible: bool
    lines: list[str]  # what will change, or why nothing can
    files: dict[Effect, list[str]]
    verdict: Verdict | None = None  # of a landing


class Proposal(NamedTuple):
    plan: Plan
    carry_out: Callable[[], str]  # says what it did


def decisions_for(record: RunRecord) -> list[Decision]:
    """List the decisions for which the run's pages show a button."""
    status = record.worktree.status if record.worktree else None
    if not record.ended or record.batch or status == "discarded":
        return []
    has_work = bool(record.file_count) and status != "landed"
    offered = {
        Decision.LAND: status == "open" and has_work,
        Decision.UNDO: has_work,
        Decision.REDO: record.undone,
        Decision.DISCARD: status is not None,
    }
    return [decision for decision, fits in offered.items() if fits]


def propose(run_id: str, decision: Decision, turn: int | None = None) -> Proposal:
    """Plan a decision. Nothing changes until the proposal is confirmed."""
    require_run(run_id)
    with as_conflict():
        match decision:
            case Decision.LAND:
                proposal = run_branches.plan_land(run_id)
                land = partial(run_branches.land, proposal, own_environment=True)
                return landing(proposal.branch, proposal.landing, land)
            case Decision.HAND_BACK:
                return _handing_back(run_branches.plan_land(run_id))
            case Decision.DISCARD:
                name = run_branches.branch_of(run_id).worktree.branch
                lost = run_branches.plan_discard(run_id)
                return discarding(name, lost, partial(run_branches.discard, run_id))
            case Decision.UNDO:
                return _undoing(undoing.plan_undo(run_id, turn))
            case Decision.REDO:
                return _undoing(undoing.plan_redo(run_id))


def confirm(proposal: Proposal, plan_id: str) -> str:
    if not proposal.plan.possible:
        raise Refusal(HTTPStatus.CONFLICT, f"{proposal.plan.lines[0]} Nothing was done.")
    if plan_id != proposal.plan.id:
        problem = "That is no longer what would change. Look at the plan again. Nothing was done."
        raise Refusal(HTTPStatus.CONFLICT, problem)
    with as_conflict():
        return proposal.carry_out()


def landing(
    branch: branches.Branch, plan: Landing, land: Callable[[], branches.Landed]
) -> Proposal:
    def carry_out() -> str:
        landed = land()
        if (result := landed.landing).verdict is Verdict.LANDED:
            return f"The work has landed in {result.target}: {plural(len(plan.files), 'file')}."
        lines = [f"{_obstacle(result)} Nothing was changed."]
        if landed.failure:
            lines += [f"$ {landed.failure.command}", *telling_lines(landed.failure.output)]
        else:
            lines.append(_named(result.files))
        raise Refusal(HTTPStatus.CONFLICT, "\n".join(lines).strip())

    if plan.verdict is not Verdict.READY:
        blocked = _plan([_obstacle(plan)], {Effect.BLOCKING: plan.files}, plan, possible=False)
        return Proposal(msgspec.structs.replace(blocked, verdict=plan.verdict), carry_out)
    lines = [f"This merges `{branch.worktree.branch}` into `{plan.target}`. Nothing is pushed."]
    if plan.checkout:
        lines.append(f"The files in `{plan.checkout}` change with it.")
    if branches.runs_commands(branch, plan):
        lines.append("The checks have not passed on exactly these files, so they run first.")
    elif plan.target_moved and not branch.checks:
        lines.append(f"{plan.target} has moved, and there is no check to try the merged result.")
    ready = _plan(lines, {Effect.CHANGED: plan.files}, plan)
    return Proposal(msgspec.structs.replace(ready, verdict=plan.verdict), carry_out)


def discarding(name: str, lost: Unlanded, discard: Callable[[], str | None]) -> Proposal:
    def carry_out() -> str:
        last = discard()
        way_back = f" `git branch NAME {last[:12]}` brings its commits back." if last else ""
        return f"The branch {name} is discarded.{way_back}"

    lines = [f"This removes the branch `{name}` and its worktree. Records and checkpoints stay."]
    if lost.commits:
        lines.append(f"With it goes work that has not landed: {plural(lost.commits, 'commit')}.")
    elif not lost:
        lines.append("No work is lost.")
    if lost.files:
        lines.append("The files that are in no commit are moved to a folder beside it, and kept.")
    return Proposal(_plan(lines, {Effect.KEPT: lost.files}, lost), carry_out)


def _handing_back(proposal: branches.LandProposal[RunRecord]) -> Proposal:
    def carry_out() -> str:
        run_branches.hand_back(proposal, own_environment=True)
        return f"{plan.target} is merged into the worktree, and Codex is at work on it."

    plan = proposal.landing
    conflicts = plan.files if plan.verdict is Verdict.CONFLICT else []
    if possible := plan.target_moved and plan.verdict in (Verdict.CONFLICT, Verdict.READY):
        line = f"This merges `{plan.target}` into the worktree, and has Codex mend the result."
    else:
        line = f"There is nothing of {plan.target} to hand back to Codex."
    return Proposal(_plan([line], {Effect.BLOCKING: conflicts}, plan, possible=possible), carry_out)


def _undoing(proposal: undoing.Proposal) -> Proposal:
    def carry_out() -> str:
        done = undoing.apply(proposal).files
        counts = f"{plural(len(done.restored), 'file')} put back and {len(done.deleted):,} deleted."
        kept = done.kept and f"Kept, as edited since: {_named(done.kept)}."
        failed = done.failed and f"These could not be put back: {_named(done.failed)}."
        return " ".join(str(part) for part in (counts, kept, failed) if part)

    plan, moment = proposal.files, f"turn {proposal.turn}" if proposal.turn else "the run"
    if proposal.is_empty:
        lines = ["No file would change."]
    elif proposal.redo:
        lines = ["This takes the latest undo back."]
    else:
        lines = [f"This puts the files back to before {moment}. Redo takes it back."]
    if proposal.was_killed:
        lines.append("The run was killed, so an edit made soon after may count as its own.")
    if proposal.head_command:
        lines.append(f"HEAD has moved, and stays. To move it back: `{proposal.head_command}`")
    files: dict[Effect, Collection[str]] = {
        Effect.RESTORED: plan.restore,
        Effect.DELETED: plan.delete,
        Effect.KEPT: plan.kept,
        Effect.NOT_COVERED: plan.not_covered,
    }
    return Proposal(_plan(lines, files, plan.restore, possible=not proposal.is_empty), carry_out)


def _plan(
    lines: list[str],
    files: dict[Effect, Collection[str]],
    details: object,
    *,
    possible: bool = True,
) -> Plan:
    """Make a plan. Its id also covers `details`, which must not change before it is confirmed."""
    named = {effect: sorted(map(printable, paths)) for effect, paths in files.items() if paths}
    return Plan(fingerprint(ascii((lines, named, details))), possible, lines, named)


def _obstacle(result: Landing) -> str:
    return _OBSTACLES[result.verdict].format(target=result.target)


def _named(paths: Collection[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
    return ", ".join(map(printable, sorted(paths)[:_MOST_NAMED])) + more


@contextlib.contextmanager
def as_conflict() -> Iterator[None]:
    try:
        yield
    except HiCodexError as error:
        raise Refusal(HTTPStatus.CONFLICT, str(error)) from None
