"""A job's proposal as a plan with an id, so that a confirmation acts only on what was shown."""

from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any

import msgspec

from hi_codex.control.wire import Refusal, as_conflict, fingerprint
from hi_codex.jobs.job import Job
from hi_codex.jobs.proposals import (
    ActionResult,
    Effect,
    Files,
    Hint,
    LandingVerdict,
    Part,
    Proposal,
)
from hi_codex.status.actions import ACTIONS
from hi_codex.text import first_of, printable

_MOST_NAMED = 10  # in a message; a plan lists every file


class Plan(msgspec.Struct, rename="camel"):
    id: str  # confirms the plan, and lapses when the plan changes
    possible: bool
    lines: list[str]  # what will change, or why nothing can
    files: dict[Effect, list[str]]
    verdict: LandingVerdict | None = None  # of a landing
    cautions: list[str] = []


def propose(job: Job[Any], action: str, turn: int | None) -> Proposal:
    with as_conflict():
        return job.propose(action, **({"turn": turn} if ACTIONS[action].takes_turn else {}))


def refused(refusal: Refusal) -> Proposal:
    """Make a proposal that only says why there is none, so that a page can show the remedies."""
    result = ActionResult([refusal.problem, *refusal.remedies], succeeded=False)
    return Proposal(
        question="", explanation="", parts=result.parts, apply=lambda: result, is_blocked=True
    )


def parts_of(proposal: Proposal) -> list[Part]:
    """List what the proposal will do, or what is in its way."""
    return [*([] if proposal.is_blocked else [proposal.explanation]), *proposal.parts]


def plan_of(proposal: Proposal) -> Plan:
    parts, files = parts_of(proposal), dict[Effect, list[str]]()
    for part in parts:
        if isinstance(part, Files) and part.paths:
            files.setdefault(part.effect, []).extend(sorted(map(printable, part.paths)))
    lines = [*_lines_of(part for part in parts if not isinstance(part, Files))]
    plan_id = fingerprint(ascii((lines, files, proposal.details)))
    return Plan(plan_id, proposal.is_possible, lines, files, proposal.verdict, [*proposal.cautions])


def confirm(proposal: Proposal, plan_id: str) -> ActionResult:
    """Apply the proposal, provided that it is still the plan with this id."""
    if not (plan := plan_of(proposal)).possible:
        raise Refusal(HTTPStatus.CONFLICT, f"{plan.lines[0]} Nothing was done.")
    if plan_id != plan.id:
        problem = "That is no longer what would change. Look at the plan again. Nothing was done."
        raise Refusal(HTTPStatus.CONFLICT, problem)
    with as_conflict():
        return proposal.apply()


def was_refused(proposal: Proposal, result: ActionResult) -> bool:
    """Return whether nothing was changed. A landing fails whole, but an undo may fail in part."""
    return not result.succeeded and proposal.verdict is not None


def message_of(result: ActionResult) -> str:
    return "\n".join(_lines_of(result.parts))


def _lines_of(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Hint):
            yield f"{part.purpose}: `{printable(part.command)}`"
        elif not isinstance(part, Files):
            yield printable(part)
        elif part.paths:
            yield printable(f"{part.heading}: {', '.join(first_of(part.paths, _MOST_NAMED))}.")
