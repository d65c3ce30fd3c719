"""Writing a handoff: the document in the workspace, and its manifest and copies in the archive."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio.from_thread
import anyio.to_thread

from hi_codex.codex.side_call import SideCall, SideCallError
from hi_codex.config.handoff import Handoff
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.handoff.account import HandoffAccount, ask_for_account
from hi_codex.handoff.archive import DOCUMENT, PREVIOUS, Archive
from hi_codex.handoff.compose import compose, previous_handoff_entries
from hi_codex.handoff.document import render
from hi_codex.handoff.evidence import SessionEvidence, read_evidence
from hi_codex.handoff.manifest import HandoffManifest, SessionWork, Status
from hi_codex.handoff.page import HandoffPage
from hi_codex.handoff.takeover import takeover_prompt
from hi_codex.handoff.tree import read_tree
from hi_codex.masking.masker import Mask
from hi_codex.text import inert


@dataclass
class WrittenHandoff:
    path: Path  # the workspace's document, or the archive's copy if that could not be written
    markdown: str
    manifest: Path
    takeover_prompt: str
    why_facts_only: str
    warnings: list[str] = field(default_factory=list)  # what could not be written

    @property
    def narrated(self) -> bool:
        return not self.why_facts_only

    def report(self, opening: str) -> list[str]:
        """Return `opening`, then what the handoff lacks and what could not be written."""
        source = "" if self.narrated else f" It has facts only: {self.why_facts_only}."
        return [opening + source, *self.warnings]


async def write_handoff(
    rollout: Path,
    workspace: Path,
    options: Handoff,
    *,
    mask: Mask,
    side_call: SideCall | None,
    end: int | None = None,
    status: Status = "ready",
    goal: str = "",
    checks: Sequence[str] = (),
    check_exits: Mapping[str, int | None] | None = None,
    notes: Sequence[str] = (),
    cut_short: Sequence[str] = (),
    unsent: Sequence[str] = (),
    why_no_model: str = "",
    run_id: str = "",
) -> WrittenHandoff:
    """Write a handoff. This fails only if the rollout or the archive is out of reach.

    `goal` is used if neither the chain's last handoff nor the session's first message has it.
    `unsent` is what the user said too late for this session to get.
    `run_id` names the run that writes it, and that will close it on completion.
    """

    def clean(texts: Sequence[str]) -> list[str]:
        return [mask(inert(text)) for text in texts]

    def gather() -> HandoffDraft:
        evidence = read_evidence(rollout, mask, end, anyio.from_thread.check_cancelled, checks)
        evidence.requests += clean(unsent)
        return HandoffDraft(Archive(workspace, options), evidence, mask, *clean([goal]))

    draft = await anyio.to_thread.run_sync(gather)
    account, [why] = None, clean([why_no_model or "the model was not asked"])
    if side_call:
        record = [*previous_handoff_entries(draft.earlier, draft.evidence.facts.session_id)]
        record += [f"[supervisor] {note}" for note in clean(notes)]
        try:
            account = await ask_for_account(side_call, record, draft.evidence.transcript, mask)
        except SideCallError as error:
            why = f"the call to the model failed: {error}"

    def finish() -> WrittenHandoff:
        manifest = draft.manifest(account, status, why)
        manifest.checks = clean(checks) if checks or run_id else draft.earlier.checks
        manifest.check_exits = {mask(inert(one)): code for one, code in (check_exits or {}).items()}
        manifest.notes, manifest.cut_short, manifest.run_id = clean(notes), clean(cut_short), run_id
        return draft.publish(manifest, dump=False, checkpoint=anyio.from_thread.check_cancelled)

    return await anyio.to_thread.run_sync(finish)


class HandoffDraft:
    """Everything that a handoff needs, except for a model's account."""

    def __init__(
        self, archive: Archive, evidence: SessionEvidence, mask: Mask, goal: str = ""
    ) -> None:
        self.evidence, self._archive, self._mask = evidence, archive, mask
        self.earlier = archive.before(evidence) or HandoffManifest(id="")
        if goal and not (self.earlier.requests or evidence.opened_by_user):
            self.earlier.legs.insert(0, SessionWork("", [goal]))
        facts = evidence.facts
        worked = self.earlier.legs or evidence.requests or facts.commands or facts.last_reply
        if evidence.rollout and not worked:
            raise HiCodexError(f"Session {facts.session_id} has no work to hand off yet.")

    def manifest(
        self, account: HandoffAccount | None, status: Status, why_no_account: str
    ) -> HandoffManifest:
        archive = self._archive
        manifest = compose(self.evidence, self.earlier, account, archive.workspace)
        manifest.status = "blocked" if account and account.blocked else status
        manifest.automatic = status == "in_progress"
        manifest.why_facts_only = "" if account else why_no_account
        manifest.tree = read_tree(archive.workspace, self._mask, archive.own_places)
        return manifest

    def publish(
        self,
        manifest: HandoffManifest,
        *,
        dump: bool,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> WrittenHandoff:
        archive, rollout, end = self._archive, self.evidence.rollout, self.evidence.end
        manifest.dump = dump
        markdown = self._rendered(manifest)
        copy = archive.file_of(manifest.id, DOCUMENT)
        try:
            write_atomically(copy, markdown.encode())
            saved = archive.save(manifest)
        except OSError as error:
            raise HiCodexError(
                f"Cannot archive the handoff in {archive.root}: {error.strerror}. Make it a "
                'folder that you can write to, or set "handoffRoot".'
            ) from None
        prompt = takeover_prompt(manifest.id, manifest.requests, HandoffPage.parse(markdown))
        written = WrittenHandoff(copy, markdown, saved, prompt, manifest.why_facts_only)
        document = archive.dump if dump else archive.document
        try:
            if (previous := archive.read(document)) is not None:
                write_atomically(copy.with_name(PREVIOUS), previous)
            archive.write(document, markdown.encode())
            written.path = document
        except (OSError, HiCodexError) as error:
            written.warnings.append(f"{document} was not written: {_reason(error)}")
        try:
            if rollout:
                archive.copy_rollout(manifest.id, rollout, end, self._mask, checkpoint)
        except OSError as error:
            written.warnings.append(f"The rollout was not copied: {_reason(error)}")
        return written

    def publish_in_workspace(self, manifest: HandoffManifest, *, dump: bool) -> Path:
        """Write only in the workspace, because a sandbox keeps the archive out of reach."""
        archive = self._archive
        document = archive.dump if dump else archive.document
        if (previous := archive.read(document)) is not None:
            archive.write(archive.beside / f"before-{manifest.id}.md", previous)
        archive.write(document, self._rendered(manifest).encode())
        return document

    def _rendered(self, manifest: HandoffManifest) -> str:
        """Mask the text again, since joining its lines can put a secret next to its name."""
        lines = render(manifest, self._archive.options.max_history).split("\n")
        return "\n".join(map(self._mask, lines))


def _reason(error: Exception) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)
