"""What a checkpoint knows that a git tree cannot hold. It is kept in the commit's message."""

import json
import stat
from collections import Counter
from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec

from hi_codex.file_format import FORMAT
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.scan import LeftOut

T = TypeVar("T")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    prefix: str  # the workspace's place in its repository
    left_out: dict[str, LeftOut]
    usual_permissions: int  # git keeps only whether a file can be executed
    unusual_modes: dict[str, int]

    @classmethod
    def of(
        cls,
        prefix: str,
        modes: Mapping[str, int],
        left_out: dict[str, LeftOut],
        earlier: "Manifest | None",
        gone: Collection[str],
    ) -> "Manifest":
        """Build a manifest. With an `earlier` one, `modes` needs only the changed files."""
        counts = Counter(modes.values())
        usual = max(filter(stat.S_ISREG, counts), key=counts.__getitem__, default=0o644) & 0o666
        unusual = {}
        if earlier:
            usual, before = earlier.usual_permissions, earlier.unusual_modes
            unusual = {
                path: before[path] for path in before if path not in modes and path not in gone
            }
        odd = {mode for mode in counts if mode != _implied(git_mode(mode), usual)}
        unusual |= {
            path: mode for path, mode in modes.items() if mode in odd and stat.S_ISREG(mode)
        }
        return cls(prefix=prefix, left_out=left_out, usual_permissions=usual, unusual_modes=unusual)

    def mode(self, path: str, mode_in_git: int) -> int:
        return self.unusual_modes.get(path) or _implied(mode_in_git, self.usual_permissions)

    def paths(self, *reasons: Reason) -> set[str]:
        return {path for path, entry in self.left_out.items() if entry.reason in reasons}

    def not_covered(self) -> dict[str, Reason]:
        """Return the reason for each path that is left out, except for ignored files."""
        entries = sorted(self.left_out.items())
        return {path: one.reason for path, one in entries if one.reason is not Reason.IGNORED}


def git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)


def _implied(mode_in_git: int, usual: int) -> int:
    if stat.S_ISLNK(mode_in_git):
        return mode_in_git
    executable = (usual & 0o444) >> 2 if mode_in_git & stat.S_IXUSR else 0
    return stat.S_IFREG | usual | executable


# Unlike msgspec, `json` carries a file name that is not UTF-8.
def to_line(value: object) -> bytes:
    return json.dumps(value, default=msgspec.structs.asdict).encode()


def from_line(line: bytes, kind: type[T]) -> T:
    return msgspec.convert(json.loads(line), kind)
