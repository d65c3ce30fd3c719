"""What was done for a worktree, kept beside it where the agent cannot write."""

from pathlib import Path

import msgspec

from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_json


class Notes(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    root: str
    folders: list[str] = []  # of dependencies, from the root
    copied: list[str] = []  # those of `folders` that came from the user's checkout
    files: list[str] = []  # ignored ones that were copied in, such as a lock file
    moves: dict[str, str] = {}  # each folder of the user's, and what stands for it
    kept: list[str] = []  # translations that a command must not get, as it copies the original
    variables: dict[str, str] = {}
    agent_variables: dict[str, str] = {}  # what the agent needs as well, in Codex's sandbox
    programs: list[tuple[str, str]] = []  # a folder for PATH, and the entry that it goes before
    commands: list[str] = []
    origin: str = ""  # the state of the checkout's dependencies when they were copied
    manifests: str = ""  # their digest, once a set-up has changed the copy


def notes_folder(root: Path) -> Path:
    return Path(f"{root}.env")


def read_notes(folder: Path) -> Notes | None:
    remedy = f"Remove {folder}, and it will be made again."
    return read_optional_json(folder / "notes.json", Notes, remedy=remedy)


def write_notes(folder: Path, notes: Notes) -> None:
    write_json(folder / "notes.json", notes, sync=False)
