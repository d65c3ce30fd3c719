"""How each file looked at a workspace's latest checkpoint. Losing this only costs time.

A stamp is a file's status, which changes whenever the file does. In a large workspace most stamps
are kept in a git index, so that `git diff-files` can check them, in C and on every core. That
index is written rarely. The stamps that have changed since are `recent`, and are checked here.
"""

import bisect
import contextlib
import dataclasses
import hashlib
import marshal
import os
import struct
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from hi_codex.files import write_atomically
from hi_codex.workspace.checkpoints.entries import COARSEST_CLOCK_NS, LOW, SECOND_NS, STATUS
from hi_codex.workspace.git import Git

MOST_RECENT = 1_000  # checking more than these costs more than asking git

_GONE = b""
_EMPTY_BLOB = hashlib.sha1(b"blob 0\0").digest()  # git takes size 0 with another id for a change


class Stamps(msgspec.Struct):
    folder: Path
    ref: str = ""  # of the checkpoint, which holds exactly the files that have a stamp
    listing: bytes = b""  # a digest of the tracked files and the exclusions at that time
    missing: list[str] = []  # tracked, but without a stamp
    index: str = ""  # the name of its file
    recent: dict[str, bytes] = {}
    _names: list[str] = []  # in the index, and sorted
    _stamps: bytes = b""  # theirs, end to end

    @classmethod
    def load(cls, folder: Path) -> "Stamps":
        """Load the stamps. `marshal` keeps any file name, and the agent cannot write these."""
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
            loaded = cls(folder, *marshal.loads((folder / "latest").read_bytes()))
            if loaded.index:
                whole = (folder / f"{loaded.index}.all").read_bytes()
                size, names, loaded._stamps = marshal.loads(whole)
                if size != (folder / loaded.index).stat().st_size:
                    return cls(folder)  # git would report no change in the part that is lost
                loaded._names = names.split("\0")
            return loaded
        return cls(folder)

    def get(self, path: str) -> bytes | None:
        if (stamp := self.recent.get(path)) is not None or not self._names:
            return stamp or None
        at = bisect.bisect_left(self._names, path)
        if at < len(self._names) and self._names[at] == path:
            return self._stamps[at * STATUS.size : (at + 1) * STATUS.size]
        return None

    def paths(self) -> set[str]:
        paths = {*self._names, *self.recent}
        paths.difference_update(path for path, stamp in self.recent.items() if stamp == _GONE)
        return paths

    def by_path(self) -> dict[str, bytes]:
        indexed = (one for (one,) in struct.iter_unpack(f"{STATUS.size}s", self._stamps))
        every = dict(zip(self._names, indexed, strict=True)) | self.recent
        return {path: stamp for path, stamp in every.items() if stamp != _GONE}

    def suspects(self, git: Git) -> set[str]:
        """Return the files that may have changed. `git` is the store's, in the workspace."""
        reported: Collection[str] = ()
        if self.index:
            variables = {**git.variables, "GIT_INDEX_FILE": str(self.folder / self.index)}
            git = dataclasses.replace(git, variables=variables)
            code, output, errors = git.run("diff-files", "-z", "--name-only", accept=(0, 128))
            # Git passes over a file that it cannot reach, and only complains.
            reported = self._names if code or errors else os.fsdecode(output).split("\0")[:-1]
        return {path for path in (*reported, *self.recent) if self.recent.get(path) != _GONE}

    def update(self, changed: Mapping[str, bytes], gone: Collection[str]) -> None:
        self.recent |= changed
        for path in gone:
            self.recent.pop(path, None)
            if self.get(path):
                self.recent[path] = _GONE

    def reindex(self, now_ns: int) -> None:
        """Write a new index if it is due. Every stamp must have been checked since `now_ns`."""
        if len(self.recent) <= MOST_RECENT or sys.platform == "win32":  # whose git has other stamps
            return
        # Git may compare whole seconds only, and it reads a file that is as new as the index.
        limit = ((now_ns - COARSEST_CLOCK_NS) // SECOND_NS & LOW).to_bytes(4)
        fresh = {path: one for path, one in self.recent.items() if max(one[:4], one[8:12]) >= limit}
        if len(self.recent) - len(fresh) <= MOST_RECENT:
            return
        every = self.by_path()
        self._names = sorted([path for path in every if path not in fresh])
        self._stamps = b"".join(stamps := [every[path] for path in self._names])
        self.index, self.recent = os.urandom(4).hex() if stamps else "", fresh
        if self.index:
            names = "\0".join(self._names)
            write_atomically(self.folder / self.index, index := _git_index(names, stamps))
            whole = marshal.dumps((len(index), names, self._stamps))
            write_atomically(self.folder / f"{self.index}.all", whole)

    def save(self) -> None:
        fields = (self.ref, self.listing, self.missing, self.index, self.recent)
        write_atomically(self.folder / "latest", marshal.dumps(fields), sync=False)
        for file in self.folder.iterdir():
            if file.stem not in ("latest", self.index):
                file.unlink()


def _git_index(names: str, stamps: list[bytes]) -> bytes:
    """Build a version 2 index. Git is asked only about status, so its object ids are dummies."""
    entries = sorted(zip(os.fsencode(names).split(b"\0"), stamps, strict=True))
    data = struct.pack("!4sII", b"DIRC", 2, len(entries)) + b"".join(
        stamp
        + _EMPTY_BLOB
        + min(len(name), 0xFFF).to_bytes(2)
        + name
        + bytes(8 - (len(name) + 6) % 8)
        for name, stamp in entries
    )
    return data + hashlib.sha1(data).digest()
