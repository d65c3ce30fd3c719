"""What a rollout shows: its facts, the user's exact words, and any handoff it took over."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hi_codex.codex import events
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.rollout_turns import events_not_taken_back
from hi_codex.codex.subagents import SubagentReader
from hi_codex.handoff.checks import CheckLog
from hi_codex.handoff.manifest import HandoffManifest
from hi_codex.handoff.takeover import seed_in
from hi_codex.masking.masker import Mask
from hi_codex.recap.facts import CommandResult, Facts, stretch_of
from hi_codex.recap.sessions import require_session
from hi_codex.text import inert
from hi_codex.triggers.handoff import OFFERS, is_refusal, mode_asked_for


@dataclass
class SessionEvidence:
    """What a handoff is made from. Every text here is masked."""

    facts: Facts
    rollout: Path | None = None  # a host other than Codex has none that we can read
    end: int = 0
    transcript: str = ""
    requests: list[str] = field(default_factory=list)  # all, and whole, unlike those in `facts`
    checks: list[CommandResult] = field(default_factory=list)
    opened_by_user: bool = False
    seed: HandoffManifest | None = None
    declined: bool = False  # the user said no to the last handoff that was offered
    read_at: float = field(default_factory=time.time)


def read_evidence(
    rollout: Path,
    mask: Mask,
    end: int | None = None,
    checkpoint: Callable[[], None] = lambda: None,
    required_checks: Collection[str] = (),
) -> SessionEvidence:
    reader, checks = RolloutReader(rollout), CheckLog(mask, required_checks)
    relevant: list[events.UserMessage | events.CommandFinished] = []

    def watched() -> Iterator[events.CodexEvent]:
        for event in events_not_taken_back(reader, end):
            if (isinstance(event, events.UserMessage) and event.text.strip()) or (
                isinstance(event, events.CommandFinished) and "handoff continue" in event.command
            ):
                relevant.append(event)
            checks.take(event)
            yield event

    session = require_session(rollout)
    stretch = stretch_of(session, SubagentReader(session.id).merged(watched()), mask, checkpoint)
    found = SessionEvidence(stretch.facts, rollout, reader.offset, stretch.transcript)
    found.checks = checks.results()
    first, offered, seed_before = True, False, None
    for event in relevant:
        if isinstance(event, events.CommandFinished):  # the skill ran it
            found.seed = seed_in(mask(inert(event.output))) or found.seed
            continue
        text = mask(inert(event.text))
        found.seed = seed_in(text) or found.seed
        if (mode := mode_asked_for(text)) in OFFERS:
            found.declined, seed_before = False, found.seed
        elif offered and is_refusal(text):
            found.declined, found.seed = True, seed_before
        elif not (event.from_supervisor or mode):
            found.requests.append(text)
            found.opened_by_user |= first
        first, offered = False, mode in OFFERS
    return found
