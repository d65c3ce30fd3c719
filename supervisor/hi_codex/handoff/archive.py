"""Where handoffs are kept: the documents in the workspace, and the archive outside it."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hi_codex.codex.rollout_files import lines_between
from hi_codex.config.handoff import Handoff
from hi_codex.errors import HiCodexError
from hi_codex.files import (
    DamagedFileError,
    confine,
    open_for_append,
    read_json,
    write_atomically,
    write_json,
)
from hi_codex.handoff.compose import session_tag
from hi_codex.handoff.evidence import SessionEvidence
from hi_codex.handoff.manifest import HandoffManifest
from hi_codex.handoff.takeover import seed_in
from hi_codex.masking.masker import Mask
from hi_codex.paths import key_of, path_from, real_path

MANIFEST = "manifest.json"
DOCUMENT = "handoff.md"
PREVIOUS = "previous.md"
ROLLOUT = "rollout.jsonl"
MAX_COPY_BYTES = 64 * 2**20  # masking is slow, and a relay waits for it

_MAX_READ_BYTES = 16 * 2**20


def read_manifest(path: Path) -> HandoffManifest:
    return read_json(path, HandoffManifest, remedy="Delete it, and write the handoff again.")


class Archive:
    def __init__(self, workspace: Path, options: Handoff) -> None:
        self.workspace = real_path(workspace)
        self.options = options
        self.document = path_from(self.workspace, options.project_handoff_path)
        self.dump = self.document.with_suffix(".dump.md")
        self.beside = self.document.with_suffix(".archive")  # for when the home is out of reach
        self.root = path_from(self.workspace, options.handoff_root)
        self.folder = self.root / f"{self.workspace.name[:40]}-{key_of(self.workspace)[:8]}"

    @property
    def own_places(self) -> tuple[Path, ...]:
        return self.document, self.dump, self.beside, self.folder

    def file_of(self, handoff_id: str, name: str) -> Path:
        return self.confined(self.folder / handoff_id / name)

    def confined(self, path: Path) -> Path:
        """Refuse a link out of the workspace. A link as the last part is replaced by the write."""
        if not path.is_relative_to(self.workspace):
            return path
        confine(path, self.workspace)
        return confine(path.parent, self.workspace) / path.name

    def read(self, document: Path) -> bytes | None:
        if not (path := self.confined(document)).exists():
            return None
        if not path.is_file() or path.stat().st_size > _MAX_READ_BYTES:
            raise HiCodexError(f"{document} is not a file of a handoff's size. Move it away.")
        return path.read_bytes()

    def write(self, document: Path, data: bytes) -> None:
        """Write the document to be shared, so it and its folder are as readable as the project."""
        path = self.confined(document)
        path.parent.mkdir(parents=True, exist_ok=True)
        like = path if path.exists() else path.parent
        write_atomically(path, data, mode=like.stat().st_mode & 0o666)

    def save(self, manifest: HandoffManifest) -> Path:
        write_json(path := self.file_of(manifest.id, MANIFEST), manifest)
        return path

    def find(self, handoff_id: str) -> HandoffManifest | None:
        """Search every workspace, since a prompt may be pasted into another checkout."""
        if not re.fullmatch(r"[\w-]{1,64}", handoff_id):
            return None
        return next(_readable(self.root.glob(f"*/{handoff_id}/{MANIFEST}")), None)

    def text_of(self, handoff_id: str) -> str | None:
        """Return the document as it was written, if it was written in this workspace."""
        data = self.read(self.folder / handoff_id / DOCUMENT)
        return None if data is None else data.decode(errors="replace")

    def of_session(self, session_id: str) -> Iterator[HandoffManifest]:
        """Yield the manifests of a session, the newest first."""
        paths = sorted(self.folder.glob(f"*-{session_tag(session_id)}/{MANIFEST}"), reverse=True)
        return (each for each in _readable(paths) if each.session_id == session_id)

    def note_takeover(self, session_id: str, prompt: str) -> Path:
        """Save a prompt that a hook gave the model, since a rollout does not show it."""
        write_atomically(path := self._seed_file(session_id), prompt.encode())
        return path

    def before(self, evidence: SessionEvidence) -> HandoffManifest | None:
        """Return the handoff to build on: the session's last, or one that it took over since."""
        session_id, seed = evidence.facts.session_id, evidence.seed
        if not evidence.declined and (noted := self._seed_file(session_id)).exists():
            seed = seed_in(noted.read_text(encoding="utf-8"))
        own = next(self.of_session(session_id), None) if session_id else None
        if seed is None or (own and any(entry.id == seed.id for entry in own.history)):
            return own
        return self.find(seed.id) or seed

    def copy_rollout(
        self, handoff_id: str, rollout: Path, end: int, mask: Mask, checkpoint: Callable[[], None]
    ) -> None:
        """Archive the rollout masked. Of a huge one, keep the first record and the end."""
        start = max(0, end - MAX_COPY_BYTES)
        with open_for_append(self.file_of(handoff_id, ROLLOUT)) as copy:
            for line in lines_between(rollout, start, end):
                copy.write(f"{mask(line.decode(errors='replace'))}\n".encode())
                checkpoint()
        for old in sorted(self.folder.glob(f"*/{ROLLOUT}"))[: -self.options.max_history]:
            self.confined(old).unlink(missing_ok=True)

    def _seed_file(self, session_id: str) -> Path:
        return self.confined(self.folder / "takeovers" / f"{key_of(Path(session_id))}.md")


def _readable(paths: Iterable[Path]) -> Iterator[HandoffManifest]:
    for path in paths:
        with contextlib.suppress(DamagedFileError):  # an older one can still carry the goal
            yield read_manifest(path)
