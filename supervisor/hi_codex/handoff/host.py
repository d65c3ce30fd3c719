"""What a handoff needs from the program whose session it describes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from hi_codex.channels import masker
from hi_codex.config.handoff import Handoff
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.handoff.account import HandoffAccount, masked_and_shortened
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.evidence import SessionEvidence
from hi_codex.handoff.later_work import LaterWork
from hi_codex.handoff.manifest import Status
from hi_codex.handoff.stored import StoredHandoff, Takeover, find_stored, take_over
from hi_codex.handoff.write import HandoffDraft, WrittenHandoff
from hi_codex.text import inert

DUMP_REASON = "a dump asks no model"


@dataclass
class HostSession:
    id: str
    workspace: Path
    rollout: Path | None = None


class OwnAccount(HandoffAccount, forbid_unknown_fields=True):
    """An account from the session's own model."""

    requests: list[str] = msgspec.field(default_factory=list)  # where no record has them


class HandoffHost(ABC):
    name: str
    feature: str  # the name under which it is installed
    option = ""  # what chooses it on the command line
    sends: tuple[str, ...] = ()  # what a handoff sends anywhere, for the user to agree to

    @abstractmethod
    def options(self, settings: Settings) -> Handoff: ...

    @abstractmethod
    def find_session(self, session_id: str | None, workspace: Path) -> HostSession:
        """Find the session with this id, or by default the latest one."""

    @abstractmethod
    def unattended_settings(self, session: HostSession) -> Settings:
        """Load settings for a hook, which runs outside the sandbox and can ask nobody."""

    @abstractmethod
    def fill(self, session: HostSession) -> tuple[int, int | None]:
        """Return the tokens in the context, and the window if it is known."""

    @abstractmethod
    def title(self, session: HostSession) -> str: ...

    @abstractmethod
    def evidence(self, session: HostSession, settings: Settings) -> SessionEvidence: ...

    @abstractmethod
    def write(
        self, session: HostSession, settings: Settings, status: Status = "ready"
    ) -> WrittenHandoff:
        """Write a handoff, with a model's account if one can be had from outside the session."""

    def order_to_write(self, session: HostSession) -> str | None:
        """Return an order for the session's own model, if only it can give an account."""
        return None

    def is_helper(self, session: HostSession) -> bool:
        """Tell whether the host started the session for itself, so that no person reads it."""
        return False

    def later_work(
        self, archive: Archive, stored: StoredHandoff, asked_in: str
    ) -> LaterWork | None:
        """Find what was done after the handoff was written, if the host keeps a record of it."""
        return None

    def take_over(
        self,
        archive: Archive,
        settings: Settings,
        session_id: str | None = None,
        *,
        asked_in: str = "",
    ) -> Takeover:
        """Prepare to go on from the newest handoff of the workspace, or of one session."""
        stored = find_stored(archive, session_id)[0]
        later_work = self.later_work(archive, stored, asked_in)
        return take_over(archive, stored, masker(settings), later_work)

    def refresh(self, archive: Archive, settings: Settings, work: LaterWork) -> Takeover:
        """Write the handoff again from the session that worked on, and prepare to go on from it."""
        written = self.write(
            HostSession(work.session_id, archive.workspace, work.rollout), settings
        )
        takeover = self.take_over(archive, settings, work.session_id)
        lines = [*written.report("The handoff was refreshed."), takeover.report]
        return replace(takeover, report="\n".join(lines))

    def archive(self, workspace: Path, settings: Settings) -> Archive:
        return Archive(workspace, self.options(settings))

    def draft(
        self, session: HostSession, settings: Settings, own_account: OwnAccount | None = None
    ) -> HandoffDraft:
        evidence, mask = self.evidence(session, settings), masker(settings)
        if own_account and not evidence.rollout:
            evidence.requests = [mask(inert(text)) for text in own_account.requests if text.strip()]
        return HandoffDraft(self.archive(session.workspace, settings), evidence, mask)

    def dump(self, session: HostSession, settings: Settings) -> WrittenHandoff:
        draft = self.draft(session, settings)
        return draft.publish(draft.manifest(None, "in_progress", DUMP_REASON), dump=True)

    def write_from_inside(
        self, session: HostSession, settings: Settings, own_account: OwnAccount | None
    ) -> Path:
        """Write a handoff for the skill, which may be in a sandbox. With no account, dump it."""
        draft = self.draft(session, settings, own_account)
        account = own_account and masked_and_shortened(own_account, masker(settings))
        manifest = draft.manifest(account, "ready" if own_account else "in_progress", DUMP_REASON)
        if draft.evidence.rollout:
            return draft.publish_in_workspace(manifest, dump=not own_account)
        if draft.evidence.requests:
            manifest.notes = ["The user's words in section 1 were copied out by the model."]
        return draft.publish(manifest, dump=not own_account).path


def read_own_account(text: bytes) -> OwnAccount:
    try:
        return msgspec.json.decode(text.decode("utf-8-sig"), type=OwnAccount)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise HiCodexError(
            f"The narrative on stdin cannot be read ({error}). Give one JSON object with any of "
            f"these keys: {', '.join(OwnAccount.__struct_fields__)}."
        ) from None
