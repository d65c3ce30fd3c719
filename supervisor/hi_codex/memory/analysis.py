"""One pass over a session, which gives a summary's facts and the findings together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hi_codex.codex import events
from hi_codex.codex.rollout import last_record_time
from hi_codex.codex.sessions import recent_rollouts
from hi_codex.codex.subagents import SubagentReader
from hi_codex.errors import HiCodexError
from hi_codex.memory.context import MemoryContext, project_at
from hi_codex.memory.findings import SessionFindings
from hi_codex.memory.hosts import CLAUDE
from hi_codex.memory.notes import Notes, read_notes
from hi_codex.recap import claude_code
from hi_codex.recap.facts import Stretch, stretch_of
from hi_codex.recap.language import ENGLISH, Language, language_of
from hi_codex.recap.sessions import chosen_rollout, events_of, require_session
from hi_codex.triggers import summarize as trigger


@dataclass
class Analysis:
    project: str
    time: float
    stretch: Stretch
    findings: SessionFindings
    tr: Language
    rollout: Path | None
    notes: Notes

    @property
    def session_id(self) -> str:
        return self.stretch.facts.session_id


def analyze(context: MemoryContext) -> Analysis:
    if context.notes is None:
        rollout, notes = _rollout_to_report_on(context), Notes()
        session, time = require_session(rollout), min(last_record_time(rollout), context.now)
    else:
        rollout, notes = None, read_notes(context.notes, context.project)
        session, time = events.SessionStarted(notes.session_id, context.project), context.now

    def read() -> Iterable[events.CodexEvent]:
        return _work_in(rollout) if rollout else notes.happenings

    requests = (event.text for event in read() if isinstance(event, events.UserMessage))
    tr = language_of(next(requests, "")) if context.tr is ENGLISH else context.tr
    project = project_at(Path(session.cwd)) if session.cwd else context.project
    findings = SessionFindings(project, context.mask, tr)

    def watched() -> Iterator[events.CodexEvent]:
        for event in SubagentReader(session.id).merged(read()):
            findings.see(event)
            yield event

    stretch = stretch_of(session, watched(), context.mask)
    return Analysis(project, time, stretch, findings, tr, rollout, notes)


def has_work(rollout: Path) -> bool:
    """Tell whether anything but our own trigger happened, or the session would seem clean."""
    work = events.UserMessage | events.CommandFinished | events.FilesChanged
    return any(isinstance(event, work) for event in _work_in(rollout))


def _rollout_to_report_on(context: MemoryContext) -> Path:
    workspace = context.settings.workspace
    if context.session is not None or context.file:
        named = chosen_rollout(context.settings, context.session, context.file)
        require_session(named)
        if has_work(named):
            return named
        raise HiCodexError("Nothing has happened in that session yet, so there is no report.")
    if not context.host.has_transcripts:
        raise HiCodexError(
            f"hi-codex cannot read the sessions of {context.host.name}. Pipe notes to --notes, as "
            f"the skill does that {context.line('--enable')} installs."
        )
    recent = claude_code.recent_transcripts if context.host is CLAUDE else recent_rollouts
    if found := next(filter(has_work, recent(workspace)), None):
        return found
    raise HiCodexError(
        f"{context.host.name.title()} has no session that was started in {workspace}. Name one "
        "with --session UUID or --file ROLLOUT, or another agent with --host."
    )


def _work_in(rollout: Path) -> Iterator[events.CodexEvent]:
    """Yield the session's events, without the turns that only asked for a report."""
    started: list[events.CodexEvent] = []
    ours = False
    for event in events_of(rollout):
        if isinstance(event, events.TurnStarted):  # whose turn it is shows only with its message
            started = [event]
            continue
        if isinstance(event, events.UserMessage):
            ours = trigger.parse(event.text) is not None
            yield from () if ours else started
            started = []
        if not ours:
            yield event
