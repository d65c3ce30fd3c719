"""What a checkpoint knows that a git tree cannot hold. It is kept in the commit's message."""

import json
import stat
from collections import Counter
from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec

from hi_codex.file_format import FORMAT
from hi_codex.workspace.checkpoints.entries import git_mode
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.scan import LeftOut
from hi_codex.workspace.tree_paths import is_within

T = TypeVar("T")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    prefix: str  # the workspace's place in its repository
    left_out: dict[str, LeftOut]
    usual_permissions: int  # git keeps only whether a file can be executed
    unusual_modes: dict[str, int]
    usual_folder_mode: int | None = None  # None if no folder's mode is known
    folder_modes: dict[str, int] = {}  # the unusual ones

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

    def with_folders(self, modes: Mapping[str, int], earlier: "Manifest | None") -> "Manifest":
        """Add the modes of folders. With an `earlier` manifest, `modes` need not have them all."""
        usual = earlier.usual_folder_mode if earlier else None
        if usual is None and modes:
            [(usual, _)] = Counter(modes.values()).most_common(1)
        every = {**(earlier.folder_modes if earlier else {}), **modes}
        unusual = {folder: mode for folder, mode in every.items() if mode != usual}
        return msgspec.structs.replace(self, usual_folder_mode=usual, folder_modes=unusual)

    def grafted(
        self, modes_in_git: Mapping[str, int], source: "Manifest", paths: Collection[str]
    ) -> "Manifest":
        """Return the manifest once the tree with these files has got `paths` from `source`."""
        unusual = {
            path: mode
            for path, in_git in modes_in_git.items()
            if (mode := self.mode(path, in_git)) != _implied(in_git, source.usual_permissions)
        }

        def joined(own: Mapping[str, T], theirs: Mapping[str, T]) -> dict[str, T]:
            kept = {path: one for path, one in own.items() if not is_within(path, paths)}
            return kept | {path: one for path, one in theirs.items() if is_within(path, paths)}

        return msgspec.structs.replace(
            source,
            left_out=joined(self.left_out, source.left_out),
            unusual_modes=joined(unusual, source.unusual_modes),
            folder_modes=joined(self.folder_modes, source.folder_modes),
        )

    def folder_mode(self, folder: str) -> int | None:
        return self.folder_modes.get(folder, self.usual_folder_mode)

    def mode(self, path: str, mode_in_git: int) -> int:
        return self.unusual_modes.get(path) or _implied(mode_in_git, self.usual_permissions)

    def paths(self, *reasons: Reason) -> set[str]:
        return {path for path, entry in self.left_out.items() if entry.reason in reasons}

    def not_covered(self) -> dict[str, Reason]:
        """Return the reason for each path that is left out, except for ignored files."""
        entries = sorted(self.left_out.items())
        return {path: one.reason for path, one in entries if one.reason is not Reason.IGNORED}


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
