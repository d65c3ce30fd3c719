"""Byte-exact copies of a workspace, kept in a private git repository.

A checkpoint is a commit with no parent, under `refs/checkpoints/<owner>/`. It exists once its ref
does, which git writes last, so a kill leaves either a whole checkpoint or none. The user's
repository is asked for names only. Its objects are not borrowed: filters and line-end conversion
make them differ from the files, and `git gc` may remove them.
"""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Collection, Generator, Iterable
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import make_private_dir, refuse_newer_format, write_atomically
from hi_codex.locks import locked
from hi_codex.paths import key_of, state_dir
from hi_codex.workspace.fast_import import blobs_and_commit
from hi_codex.workspace.git import Git, GitRefusedError, NotARepositoryError, repository_root
from hi_codex.workspace.limits import Limits, Reason
from hi_codex.workspace.listing import list_files
from hi_codex.workspace.manifest import Manifest, from_line, to_line
from hi_codex.workspace.scan import Scan

DRAFT_NAME = ".hi-codex-restoring"  # of a file that an undo is still writing

_REFS = "refs/checkpoints"
_OWNER = re.compile(r"\w[\w-]*", re.ASCII)
_LONGEST_SECONDS = 1800
_SETTINGS = b"""[core]
bare = true
sharedRepository = 0600
compression = 1
fsync = objects,reference
protectNTFS = false
protectHFS = false
attributesFile =
[fastimport]
unpackLimit = 20
"""
_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    # Otherwise glibc returns zlib's buffers to the system after each file, and asks for them again.
    "MALLOC_TRIM_THRESHOLD_": str(2**24),
}


class Head(msgspec.Struct, frozen=True):
    commit: str | None  # None before the first commit
    branch: str | None  # None when detached


class Checkpoint(msgspec.Struct, frozen=True):
    id: str
    tree: str
    owner: str
    label: str
    taken_at: float
    head: Head | None  # None outside git


class _Header(msgspec.Struct):
    label: str
    taken_at: float
    head: Head | None


class _Stamps(msgspec.Struct):
    """How a workspace's files looked at its latest checkpoint. Losing this only costs time."""

    checkpoint: str = ""
    paths: bytes = b""
    stamps: list[int] = []

    def by_path(self) -> dict[str, int]:
        return dict(zip(os.fsdecode(self.paths).split("\0"), self.stamps, strict=False))


def store_folder(project: Path) -> Path:
    """One store serves all of a project's runs and worktrees, so a file is kept only once."""
    return state_dir() / "checkpoints" / key_of(project)


class CheckpointStore:
    """`owner` is a name for a series of checkpoints, such as a run's id."""

    def __init__(
        self,
        folder: Path,
        workspace: Path,
        *,
        exclude: Iterable[Path] = (),
        limits: Limits = Limits(),  # noqa: B008 (frozen)
    ) -> None:
        self.workspace, self._folder, self._limits = workspace.resolve(), folder, limits
        self.git = Git(
            folder, folder, workspace, variables=_VARIABLES, seconds=_LONGEST_SECONDS, is_ours=True
        )
        self._stamps_file = folder / "stamps" / key_of(self.workspace)
        self._excluded = set()
        for path in (*exclude, folder, state_dir()):
            # Links are resolved only above the workspace. Inside it the agent could point
            # `miruns` at the sources, to keep them out of every checkpoint.
            for root in (workspace.absolute(), self.workspace):
                if root in (whole := Path(os.path.normpath(root / path))).parents:
                    name = whole.relative_to(root).as_posix()
                    self._excluded |= {name, f"{name}/"}

    def take(self, owner: str, label: str, *, also: Collection[str] = ()) -> Checkpoint:
        """The paths in `also` are covered even if they are ignored or in a crowded folder."""
        if not self.workspace.is_dir():
            raise HiCodexError(f"The workspace {self.workspace} is gone. Put it back first.")
        with self._locked():
            self._create()
            everyones = self._list(_REFS)
            series = [one for one in everyones if one.owner == _checked(owner)]
            known = _read_stamps(self._stamps_file)
            base = next((one for one in everyones if one.id == known.checkpoint), None)
            stamps = known.by_path() if base else {}
            covered, crowds = set(also), set()
            if series:
                manifest = self.manifest(series[-1])
                covered.update(stamps if series[-1] == base else self.files(series[-1]))
                gaps = manifest.paths(Reason.TOO_LARGE, Reason.UNREADABLE)
                covered.update(path for path in gaps if path[-1] != "/")
                crowds = manifest.paths(Reason.TOO_MANY)
            scan = Scan(self.workspace, self._limits, self._excluded)
            listing = list_files(self.workspace, self._folder)
            listing.untracked = [one for one in listing.untracked if not one.endswith(DRAFT_NAME)]
            scan.cover(listing, covered, crowds)
            ref = f"{_REFS}/{owner}/{len(series):08}-{os.urandom(4).hex()}"
            self._commit(scan, ref, label, base, stamps)
            [taken] = self._list(ref)
            now = _Stamps(taken.id, os.fsencode("\0".join(scan.stamps)), [*scan.stamps.values()])
            write_atomically(self._stamps_file, msgspec.msgpack.encode(now), sync=False)
            return taken

    def checkpoints(self, owner: str) -> list[Checkpoint]:
        """Oldest first."""
        return self._list(f"{_REFS}/{_checked(owner)}")

    def not_covered(self, checkpoint: Checkpoint) -> dict[str, Reason]:
        """A folder here stands for those of its files that the checkpoint lacks."""
        return self.manifest(checkpoint).not_covered()

    def free(self, *owners: str) -> None:
        """Remove these owners' checkpoints, and the copies of files that no other one needs."""
        with self._locked():
            for owner in owners:  # refs are never packed here
                shutil.rmtree(self._folder / _REFS / _checked(owner), ignore_errors=True)
            if not (remaining := {one.id for one in self._list(_REFS)}):
                with contextlib.suppress(FileNotFoundError):
                    (self._folder / "HEAD").unlink()  # first, so that half a store is no store
                    shutil.rmtree(self._folder)
                return
            for file in self._folder.glob("stamps/*"):
                if _read_stamps(file).checkpoint not in remaining:
                    file.unlink()
            for report in self._folder.glob("fast_import_crash_*"):
                report.unlink()
            self.git.run("repack", "-adnq", "--window=0", "--no-write-bitmap-index")
            self.git.run("prune", "--expire=now")

    def manifest(self, checkpoint: Checkpoint) -> Manifest:
        try:
            line = self.git.text("cat-file", "commit", checkpoint.id).rpartition("\n")[2]
        except (GitRefusedError, NotARepositoryError):
            raise HiCodexError(
                f"The checkpoints of {checkpoint.owner} are no longer in {self._folder}. "
                "They were pruned or damaged."
            ) from None
        manifest = from_line(line, Manifest)
        refuse_newer_format(self._folder, manifest.format)
        return manifest

    def files(self, checkpoint: Checkpoint) -> list[str]:
        return self.git.names("ls-tree", "-r", "-z", "--name-only", checkpoint.tree)

    def blobs(self, checkpoint: Checkpoint) -> set[str]:
        return {
            entry.split()[2] for entry in self.git.names("ls-tree", "-r", "-z", checkpoint.tree)
        }

    def contents(self, blobs: Collection[str]) -> Generator[bytes]:
        """In the order asked for, and one at a time in memory."""
        asked = (f"{blob}\n".encode() for blob in blobs)
        with self.git.stream("cat-file", "--batch", stdin=asked) as output:
            for blob in blobs:
                header = output.readline().split()
                data = output.read(int(header[2])) if len(header) == 3 else None
                if data is None or output.read(1) != b"\n":
                    raise HiCodexError(f"{self._folder} is damaged: it lacks the object {blob}.")
                yield data

    def _commit(
        self, scan: Scan, ref: str, label: str, base: Checkpoint | None, stamps: dict[str, int]
    ) -> None:
        root = repository_root(self.workspace) or self.workspace
        prefix = "".join(f"{part}/" for part in self.workspace.relative_to(root).parts)
        header = to_line(_Header(label, time.time(), read_head(self.workspace)))
        commands = blobs_and_commit(
            self.workspace,
            scan,
            base_tree=base.tree if base else None,
            base_stamps=stamps,
            largest=self._limits.file_bytes,
            ref=ref,
            message=lambda: (
                header + b"\n\n" + to_line(Manifest.of(prefix, scan.modes, scan.left_out))
            ),
        )
        self.git.run("fast-import", "--quiet", "--done", "--depth=0", stdin=commands)

    def _list(self, refs: str) -> list[Checkpoint]:
        if not (self._folder / "HEAD").exists():
            return []
        fields = "--format=%(objectname) %(tree) %(refname) %(contents:subject)"
        found = []
        for line in self.git.text("for-each-ref", fields, refs).splitlines():
            commit, tree, ref, subject = line.split(" ", 3)
            header, owner = from_line(subject, _Header), ref.split("/")[2]
            found.append(
                Checkpoint(commit, tree, owner, header.label, header.taken_at, header.head)
            )
        return found

    def _create(self) -> None:
        if not (self._folder / "HEAD").exists():
            for name in ("objects", "refs"):
                make_private_dir(self._folder / name)
            write_atomically(self._folder / "config", _SETTINGS)
            write_atomically(self._folder / "HEAD", b"ref: refs/heads/none\n")

    def _locked(self) -> contextlib.AbstractContextManager[None]:
        return locked(self._folder.with_name(f"{self._folder.name}.lock"), _LONGEST_SECONDS)


def read_head(directory: Path) -> Head | None:
    git = Git(directory)
    if repository_root(directory):
        with contextlib.suppress(GitRefusedError, NotARepositoryError):
            commit = git.ask("rev-parse", "--quiet", "--verify", "HEAD")
            branch = git.ask("symbolic-ref", "--quiet", "HEAD")
            return Head(commit, branch and branch.removeprefix("refs/heads/"))
    return None


def _read_stamps(file: Path) -> _Stamps:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=_Stamps)
    except (OSError, msgspec.DecodeError):
        return _Stamps()


def _checked(owner: str) -> str:
    if not _OWNER.fullmatch(owner):
        raise ValueError(f"{owner!r} cannot name a series of checkpoints")
    return owner
