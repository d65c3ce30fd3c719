"""Plain Codex as a host."""

import functools
from pathlib import Path

import anyio

from hi_codex.channels import masker
from hi_codex.codex.sessions import (
    identify,
    is_helper,
    latest_rollout,
    require_rollout,
    session_start_time,
    title_of_session,
)
from hi_codex.codex.side_call import side_call_about
from hi_codex.codex.tokens import context_fill
from hi_codex.config.handoff import Handoff
from hi_codex.config.load import Settings, settings_after_work
from hi_codex.errors import HiCodexError
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.evidence import SessionEvidence, read_evidence
from hi_codex.handoff.host import HandoffHost, HostSession
from hi_codex.handoff.later_work import LaterWork, find_later_work
from hi_codex.handoff.manifest import Status
from hi_codex.handoff.settings import handoff_settings
from hi_codex.handoff.stored import StoredHandoff
from hi_codex.handoff.write import WrittenHandoff, write_handoff
from hi_codex.recap.sessions import require_session


class Codex(HandoffHost):
    name = "codex"
    feature = "handoff"
    sends = (
        "Each handoff sends the masked transcript to your Codex model, in one call that counts "
        'towards your usage. With summary.mode "facts" it sends nothing.',
    )

    def options(self, settings: Settings) -> Handoff:
        return handoff_settings(settings)

    def find_session(self, session_id: str | None, workspace: Path) -> HostSession:
        rollout = latest_rollout(workspace) if session_id is None else require_rollout(session_id)
        if rollout is None:
            raise HiCodexError(
                f"Codex has no session that was started in {workspace}. "
                "Name one with --session UUID."
            )
        started = require_session(rollout)
        return HostSession(started.id, Path(started.cwd or workspace), rollout)

    def unattended_settings(self, session: HostSession) -> Settings:
        return settings_after_work(session.workspace, session_start_time(session.id))

    def fill(self, session: HostSession) -> tuple[int, int | None]:
        return context_fill(str(session.rollout))

    def title(self, session: HostSession) -> str:
        return title_of_session(session.id)

    def evidence(self, session: HostSession, settings: Settings) -> SessionEvidence:
        return read_evidence(_rollout(session), masker(settings))

    def write(
        self, session: HostSession, settings: Settings, status: Status = "ready"
    ) -> WrittenHandoff:
        rollout = _rollout(session)
        side_call, why_no_model = side_call_about(settings, rollout)
        write = functools.partial(
            write_handoff,
            mask=masker(settings),
            side_call=side_call,
            status=status,
            why_no_model=why_no_model,
        )
        return anyio.run(write, rollout, session.workspace, self.options(settings))

    def later_work(
        self, archive: Archive, stored: StoredHandoff, asked_in: str
    ) -> LaterWork | None:
        return find_later_work(archive, stored.id, stored.page.header.get("Session", ""), asked_in)

    def is_helper(self, session: HostSession) -> bool:
        started = identify(_rollout(session))
        return started is not None and is_helper(started)


def _rollout(session: HostSession) -> Path:
    assert session.rollout, "the hook leaves a session without one alone"
    return session.rollout
