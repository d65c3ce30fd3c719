"""What Codex did after a handoff was written, and the handoff therefore lacks."""

import itertools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from hi_codex.codex import events
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.sessions import find_rollout, identify, recent_rollouts, written_at
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.evidence import read_evidence
from hi_codex.handoff.manifest import HandoffManifest
from hi_codex.text import plural
from hi_codex.triggers.handoff import mode_asked_for

_LOOK_BACK_BYTES = 2**20  # for the message that began the turn in which the handoff was written
_MOST_SUCCESSORS = 5  # how many of the workspace's latest sessions are read
_SKILL_WRITES = re.compile(r"\bhi-codex handoff (write|dump)\b")


@dataclass
class LaterWork:
    session_id: str
    rollout: Path
    messages: int = 0
    commands: int = 0
    responses: int = 0
    files: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.messages or self.commands or self.responses or self.files)

    def __str__(self) -> str:
        counts = {
            "user message": self.messages,
            "command": self.commands,
            "edited file": len(self.files),
            "agent message": self.responses,
        }
        done = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
        return f"Session {self.session_id} worked on after this handoff was written: {done}."


def find_later_work(
    archive: Archive, handoff_id: str, session_id: str, asked_in: str
) -> LaterWork | None:
    """Find later work in a session that took the handoff over, or else in the handoff's own.

    `asked_in` is the session that is only now taking it over, if there is one.
    """
    if manifest := archive.find(handoff_id):
        session_id = manifest.session_id
        if work := _in_successor(archive, manifest, asked_in):
            return work
    if (rollout := find_rollout(session_id)) is None:
        return None
    if manifest:
        return _count(session_id, rollout, manifest.rollout_end) or None
    # Only the document names this session, and the agent could have named another project's.
    started = identify(rollout)
    if started and os.path.realpath(started.cwd) == str(archive.workspace):
        return _count(session_id, rollout, None) or None
    return None


def _in_successor(archive: Archive, manifest: HandoffManifest, asked_in: str) -> LaterWork | None:
    for rollout in itertools.islice(recent_rollouts(archive.workspace), _MOST_SUCCESSORS):
        if written_at(rollout) < manifest.read_at:
            break
        if (started := identify(rollout)) is None or started.id in (manifest.session_id, asked_in):
            continue
        taken = archive.before(read_evidence(rollout, mask=str))  # none of its text is shown
        in_chain = taken and any(entry.id == manifest.id for entry in taken.history)
        if in_chain and (work := _count(started.id, rollout, 0)):
            return work
    return None


def _count(session_id: str, rollout: Path, covered: int | None) -> LaterWork:
    """Count what follows the first `covered` bytes, leaving out the turns that a trigger began.

    The skill leaves no manifest to tell `covered`, so then its last command marks the place.
    """
    reader = RolloutReader(rollout, max(0, (covered or 0) - _LOOK_BACK_BYTES))
    work, triggered, by_skill = LaterWork(session_id, rollout), False, False
    for event in reader.read():
        if isinstance(event, events.UserMessage):
            triggered = mode_asked_for(event.text) is not None
        if isinstance(event, events.CommandFinished) and _SKILL_WRITES.search(event.command):
            triggered = True
            if covered is None and not event.exit_code:
                work, by_skill = LaterWork(session_id, rollout), True
        if not (by_skill if covered is None else reader.offset > covered):
            continue
        match event:
            case events.FilesChanged():
                work.files.update(change.path for change in event.changes)
            case _ if triggered:
                pass
            case events.UserMessage(from_supervisor=False):
                work.messages += 1
            case events.CommandFinished():
                work.commands += 1
            case events.AgentMessage():
                work.responses += 1
    return work
