"""A new manifest from a session's evidence, a model's account, and the handoff before it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hi_codex import clock, times
from hi_codex.handoff.account import HandoffAccount
from hi_codex.handoff.checks import as_listed
from hi_codex.handoff.evidence import SessionEvidence
from hi_codex.handoff.manifest import HandoffManifest, HistoryEntry, SessionWork
from hi_codex.paths import repository_root
from hi_codex.recap.facts import Facts
from hi_codex.recap.language import ENGLISH
from hi_codex.recap.narrative import TITLE_CHARACTERS
from hi_codex.recap.overview import incompleteness
from hi_codex.text import cut_middle, one_line, plural

_CARRIED_CHARACTERS = 2_000
_MOST_CARRIED = 40
_PATH = re.compile(r"(?<![\w/:.~@-])(?:[\w.-]+/)+[\w.-]*\w\.[a-zA-Z]\w{0,7}(?![\w/])", re.ASCII)


def previous_handoff_entries(earlier: HandoffManifest, session_id: str) -> Iterator[str]:
    """Yield the entries that put the previous handoff into the side call's record."""
    before = [leg for leg in earlier.legs if leg.session_id != session_id]
    requests = [request for leg in before for request in leg.requests]
    for request in [*requests[:1], *requests[1:][-_MOST_CARRIED:]]:
        yield f"[user, earlier] {cut_middle(request, _CARRIED_CHARACTERS)}"
    points = {
        "done": [step for leg in before for step in leg.done],
        "architecture": earlier.architecture,
        "decision": [f"D{number}: {text}" for number, text in enumerate(earlier.decisions, 1)],
        "rejected": earlier.rejected,
        "file": [f"{file.path}: {file.role}" for file in earlier.relevant],
        "risk": earlier.risks,
    }
    for kind, texts in points.items():
        yield from (f"[carried {kind}] {text}" for text in texts[-_MOST_CARRIED:])


def compose(
    evidence: SessionEvidence,
    earlier: HandoffManifest,
    account: HandoffAccount | None,
    workspace: Path,
) -> HandoffManifest:
    facts, now = evidence.facts, clock.now()
    account = account or _account_without_model(evidence, earlier)
    undone = {label.strip().upper() for label in account.reversed}
    held = [text for n, text in enumerate(earlier.decisions, 1) if f"D{n}" not in undone]
    dropped = [f"Reversed: {text}" for text in earlier.decisions if text not in held]
    manifest = HandoffManifest(
        id=f"{times.id_stamp(now)}-{session_tag(facts.session_id)}",
        time=times.whole_seconds(now),
        session_id=facts.session_id,
        read_at=evidence.read_at,
        rollout_end=evidence.end,
        context_tokens=facts.context_tokens,
        context_window=facts.context_window,
        tokens_spent=facts.usage.total,
        legs=_work_by_session(evidence, earlier, account.done),
        decisions=list(dict.fromkeys([*held, *_new_choices(facts, earlier), *account.decisions])),
        rejected=list(dict.fromkeys([*earlier.rejected, *dropped, *account.rejected])),
        architecture=account.architecture or earlier.architecture,
        relevant=account.files or earlier.relevant,
        risks=account.risks,
        next_step=account.next_step or next((s.text for s in facts.plan if not s.done), "")[:500],
        outcome=_outcome(facts) if evidence.rollout else "",
        last_reply=facts.last_reply,
        plan=list(facts.plan),
    )
    goal = next(iter(manifest.requests), "untitled")
    manifest.title = account.title or earlier.title or one_line(goal, TITLE_CHARACTERS)
    entry = HistoryEntry(manifest.id, manifest.time, manifest.session_id, manifest.title)
    manifest.history = [*earlier.history, entry]
    manifest.missing_paths = _missing_paths(manifest, account, workspace)
    return manifest


def session_tag(session_id: str) -> str:
    """Take the end of the session's id for a handoff's id, since its start is only a time."""
    return re.sub(r"[^0-9A-Za-z]", "", session_id)[-8:] or "unknown"


def _account_without_model(evidence: SessionEvidence, earlier: HandoffManifest) -> HandoffAccount:
    """Reuse what a model said last time, but drop its next step if work has gone on."""
    facts = evidence.facts
    own = next((leg for leg in earlier.legs if leg.session_id == facts.session_id), None)
    work = (facts.commands_run, facts.files, evidence.requests)
    idle = own and (own.commands_run, own.files, own.requests) == work
    next_step = earlier.next_step if idle else ""
    return HandoffAccount(done=own.done if own else [], risks=earlier.risks, next_step=next_step)


def _work_by_session(
    evidence: SessionEvidence, earlier: HandoffManifest, done: list[str]
) -> list[SessionWork]:
    """Return each session's part of the work, with this session's replacing its old one."""
    facts = evidence.facts
    legs = {leg.session_id: leg for leg in earlier.legs}
    commands = [
        msgspec.structs.replace(result, command=as_listed(result.command))
        for result in facts.commands
    ]
    requests = evidence.requests or legs.get(facts.session_id, SessionWork("")).requests
    legs[facts.session_id] = SessionWork(
        facts.session_id, requests, done, commands, facts.commands_run, facts.files, evidence.checks
    )
    return list(legs.values())


def _outcome(facts: Facts) -> str:
    counts = [
        plural(facts.turns, "turn"),
        f"{plural(facts.commands_run, 'command')} ({facts.commands_failed:,} failed)",
        plural(facts.compactions, "compaction"),
    ]
    failure = f" Its last turn failed: {one_line(facts.failure, 200)}" if facts.failure else ""
    gaps = incompleteness(facts.gaps, ENGLISH)
    return " ".join([f"The session had {', '.join(counts)}.{failure}", *gaps])


def _new_choices(facts: Facts, earlier: HandoffManifest) -> list[str]:
    """List the user's choices that no earlier handoff had, as those may have been reversed."""
    chosen = (f"The user chose: {choice}" for choice in facts.choices)
    return [
        text
        for text in chosen
        if text not in earlier.decisions and f"Reversed: {text}" not in earlier.rejected
    ]


def _missing_paths(
    manifest: HandoffManifest, account: HandoffAccount, workspace: Path
) -> list[str]:
    prose = [
        *account.done,
        *manifest.architecture,
        *account.decisions,
        *account.risks,
        account.next_step,
    ]
    named = [*(file.path for file in manifest.relevant), *_PATH.findall("\n".join(prose))]
    bases = {workspace, repository_root(workspace) or workspace}
    return [
        path
        for path in dict.fromkeys(named)
        if not any(os.path.lexists(base / re.sub(r"(:\d+)+$", "", path)) for base in bases)
    ]
