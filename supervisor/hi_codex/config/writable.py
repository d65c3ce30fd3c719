"""Which folders the agent of a workspace has been allowed to write, besides the workspace."""

import contextlib
import functools
import os
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hi_codex.files import write_atomically
from hi_codex.paths import codex_home, key_of, path_from, state_dir
from hi_codex.process.agent_folders import can_be_avoided
from hi_codex.process.imports import prune_import_path
from hi_codex.process.programs import declare_writable


def distrust_workspace(workspace: Path, folders: Iterable[Path] = ()) -> None:
    """For the rest of this process, take no program or module from what its agent can write."""
    known = (workspace, *folders, *_configured(workspace), *_remembered(workspace))
    for folder in filter(can_be_avoided, known):
        declare_writable(folder, added_folders=(), configured_roots=())
    prune_import_path()


def remember_writable(workspace: Path, folders: Iterable[Path]) -> None:
    for folder in folders:
        if not (note := _notes() / key_of(workspace) / key_of(folder)).exists():
            with contextlib.suppress(OSError):  # a skill's command runs in the sandbox
                write_atomically(note, os.fsencode(folder), sync=False)


def writable_roots(toml: str) -> list[str]:
    """Return the writable roots of every profile in Codex's TOML. One too many does no harm."""
    with contextlib.suppress(RecursionError):
        return list(_roots_in(parsed_toml(toml)))
    return []


@functools.lru_cache(maxsize=32)  # a launch reads Codex's settings dozens of times
def parsed_toml(text: str) -> dict[str, Any]:
    """Parse one of Codex's files. The table is shared, so do not change it."""
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}  # Codex itself will say what is wrong


def _roots_in(table: dict[str, object]) -> Iterator[str]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _roots_in(value)
        elif name == "writable_roots" and isinstance(value, list):
            yield from (root for root in value if isinstance(root, str) and "\0" not in root)


def _configured(workspace: Path) -> Iterator[Path]:
    """Yield the writable roots in Codex's files, which must be known before we first run git."""
    projects = (at / ".codex" for at in (workspace, *workspace.parents))
    for folder in (Path("/etc/codex"), codex_home(), *projects):
        for file in filter(Path.is_file, folder.glob("*config.toml")):
            with contextlib.suppress(OSError):
                roots = writable_roots(file.read_text("utf-8-sig", "replace"))
                yield from (path_from(workspace, root) for root in roots)


def _remembered(workspace: Path) -> list[Path]:
    folders = map(_notes().joinpath, map(key_of, (workspace, *workspace.parents)))
    notes = (note for folder in folders for note in folder.glob("[!.]*"))
    return [Path(os.fsdecode(note.read_bytes())) for note in notes]


def _notes() -> Path:
    return state_dir() / "trust" / "writable"
