"""Noticing that a worktree's dependencies have changed."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from hi_codex.files import read_regular, write_atomically
from hi_codex.workspace.environments.folders import is_real_folder, list_files
from hi_codex.workspace.environments.names import OWN_CACHE

Stamps = dict[bytes, str]  # a path is bytes, since it may not be UTF-8

_CACHE = re.compile(rb"/__pycache__/|node_modules/\.(?:cache|tmp|vite|vite-temp|vitest)/")
# Installers note in these when they last ran.
_BOOKKEEPING = {".lock", "RECORD", "uv_cache.json", ".pnpm-workspace-state-v1.json"}
# `uv run` installs the project again in a new place, which writes these with the same content.
_REWRITTEN = re.compile(r"bin/[^/]+|lib/[^/]+/site-packages/(?:[^/]+|[^/]+\.dist-info/.+)")
_SMALL_BYTES = 32_000


def take_stamps(root: Path, folders: Iterable[str]) -> Stamps:
    stamps = {}
    for folder in folders:
        if folder == OWN_CACHE or not is_real_folder(root, folder):
            continue
        files = list_files(root / folder)
        local = {path.rpartition("/")[0] for path in files if path.endswith("/direct_url.json")}
        for path, entry in files.items():
            try:
                if entry.name not in _BOOKKEEPING:
                    stamps[os.fsencode(folder + path)] = _stamp(path, entry, local)
            except OSError:
                continue  # it counts as removed
    return stamps


def differences(old: Stamps, new: Stamps) -> tuple[list[str], list[str]]:
    """List the dependency files that differ, and then the caches that do."""
    paths = sorted({path for path, _ in old.items() ^ new.items()})
    return (
        [os.fsdecode(path) for path in paths if not _CACHE.search(path)],
        [os.fsdecode(path) for path in paths if _CACHE.search(path)],
    )


def read_stamps(folder: Path) -> Stamps:
    try:
        return msgspec.msgpack.decode(read_regular(folder / "stamps"), type=Stamps)
    except (FileNotFoundError, msgspec.DecodeError):
        return {}  # so every file counts as changed


def write_stamps(folder: Path, stamps: Stamps) -> None:
    write_atomically(folder / "stamps", msgspec.msgpack.encode(stamps), sync=False)


def _stamp(path: str, entry: os.DirEntry[str], local: set[str]) -> str:
    found = entry.stat(follow_symlinks=False)
    if path.count("/") <= 5 and _REWRITTEN.fullmatch(path):
        start, marker, _ = path.partition(".dist-info/")
        is_small = entry.is_file(follow_symlinks=False) and found.st_size <= _SMALL_BYTES
        if is_small and (not marker or f"{start}.dist-info" in local):
            return f"{found.st_mode}-{hashlib.sha256(read_regular(Path(entry))).hexdigest()}"
    return f"{found.st_ino}-{found.st_ctime_ns}-{found.st_size}"
