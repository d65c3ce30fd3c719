"""Where the ledger and its pages are kept, and how they are written without losing anything."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hi_codex.clock import file_stamp
from hi_codex.files import DamagedFileError, read_optional_json, write_atomically, write_json
from hi_codex.locks import locked
from hi_codex.memory.hosts import CODEX
from hi_codex.memory.ledger import Ledger, fingerprint
from hi_codex.paths import key_of, state_dir
from hi_codex.recap.markdown import code

_LOCK_SECONDS = 30
_FIRST_LINE = "<!-- Written by hi-codex ({}). If you edit this file, your copy is set aside. -->"


def ledger_file() -> Path:
    """Return the ledger's path. Agents must not write there, as the ledger instructs them."""
    return state_dir() / "memory" / "ledger.json"


def answer_file(session_id: str) -> Path:
    return ledger_file().parent / "answers" / f"{_file_name(session_id)}.md"


def pages_folder() -> Path:
    return CODEX.skills / "summarize" / "harvests"


def project_pages_folder(project: str) -> Path:
    """Return a project's folder, named with a digest since two projects can have one name."""
    return pages_folder() / f"{_file_name(Path(project).name)}-{key_of(Path(project))[:6]}"


def archive_of(project: str, session_id: str) -> Path:
    return project_pages_folder(project) / f"session-{_file_name(session_id)}.md"


def path_as_code(path: Path) -> str:
    """Write the path as a code span, with `~` for the home folder."""
    text = str(path)
    home = f"{Path.home()}{os.sep}"
    return code(f"~{os.sep}{text.removeprefix(home)}" if text.startswith(home) else text, 400)


class Store:
    def __init__(self) -> None:
        self.set_aside: list[Path] = []  # for the user to be told of

    def read(self) -> Ledger:
        """Read the ledger without a lock, since the file is only ever replaced whole."""
        try:
            return _load()
        except DamagedFileError:
            with self.locked() as ledger:
                return ledger

    @contextlib.contextmanager
    def locked(self) -> Iterator[Ledger]:
        """Yield the ledger, and keep other processes from writing it or a page meanwhile."""
        with locked(ledger_file().with_suffix(".lock"), _LOCK_SECONDS):
            try:
                ledger = _load()
            except DamagedFileError:
                self._set_aside(ledger_file())
                ledger = Ledger()
            yield ledger

    def save(self, ledger: Ledger) -> None:
        write_json(ledger_file(), ledger)

    def write_page(self, path: Path, text: str, source: str) -> None:
        """Write a page, or remove it if `text` is empty. One that is not ours is set aside."""
        if path.is_file():
            first, _, before = path.read_text("utf-8-sig", "replace").partition("\n")
            ours = first == _FIRST_LINE.format(fingerprint(source, before))
            if ours and before == text:
                return
            if ours and not text:
                path.unlink()
            elif text and not ours:
                self._set_aside(path)
        if text:
            page = f"{_FIRST_LINE.format(fingerprint(source, text))}\n{text}"
            write_atomically(path, page.encode(errors="replace"), sync=False)

    def _set_aside(self, path: Path) -> None:
        self.set_aside.append(path.rename(path.with_name(f"{path.name}.aside-{file_stamp()}")))


def _load() -> Ledger:
    ledger = read_optional_json(ledger_file(), Ledger, remedy="") or Ledger()
    for name, lesson in ledger.lessons.items():
        if name != lesson.id or not lesson.sightings.keys() <= ledger.sessions.keys():
            raise DamagedFileError(f"{ledger_file()} contradicts itself about {name}.")
    return ledger


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:64] or "unnamed"
