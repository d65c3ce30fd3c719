"""Byte-exact copies of a workspace, kept in a private git repository.

A checkpoint is a commit with no parent, under `refs/checkpoints/<owner>/`. It exists once its ref
does, which is written last, so a kill leaves either a whole checkpoint or none. The user's
repository is asked for names only. Its objects are not borrowed: filters and line-end conversion
make them differ from the files, and `git gc` may remove them.
"""

import contextlib
import dataclasses
import os
import re
import shutil
import time
from collections.abc import Collection, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from hi_codex.drafts import DRAFTS
from hi_codex.errors import HiCodexError
from hi_codex.files import make_private_dir, refuse_newer_format, write_atomically
from hi_codex.locks import locked
from hi_codex.paths import key_of, repository_root, state_dir
from hi_codex.workspace.checkpoints.fast_import import write_tree
from hi_codex.workspace.checkpoints.limits import Limits, Reason
from hi_codex.workspace.checkpoints.listing import list_files
from hi_codex.workspace.checkpoints.manifest import Manifest, from_line, to_line
from hi_codex.workspace.checkpoints.objects import read_objects, write_commit
from hi_codex.workspace.checkpoints.scan import Scan
from hi_codex.workspace.checkpoints.stamps import MOST_RECENT, Stamps, mode_in
from hi_codex.workspace.git import Git, GitRefusedError, NotARepositoryError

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


def store_folder(project: Path) -> Path:
    """Return the store that a project's runs and worktrees share, to keep each file once."""
    return state_dir() / "checkpoints" / key_of(project)


class CheckpointStore:
    """A project's checkpoints, in series that are named by an `owner` such as a run's id."""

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
        self._stamps_folder = folder / "status" / key_of(self.workspace)
        self._excluded = set()
        for path in (*exclude, folder, state_dir()):
            # Links are resolved only above the workspace. Inside it the agent could point
            # `miruns` at the sources, to keep them out of every checkpoint.
            for root in (workspace.absolute(), self.workspace):
                if root in (whole := Path(os.path.normpath(root / path))).parents:
                    name = whole.relative_to(root).as_posix()
                    self._excluded |= {name, f"{name}/"}

    def take(self, owner: str, label: str, *, also: Collection[str] = ()) -> Checkpoint:
        """Take a checkpoint. It covers `also`, even if ignored or in a crowded folder."""
        if not self.workspace.is_dir():
            raise HiCodexError(f"The workspace {self.workspace} is gone. Put it back first.")
        with self._locked():
            self._create()
            series, stamps = self._refs(owner), Stamps.load(self._stamps_folder)
            if not (stamps.ref and (self._folder / stamps.ref).exists()):  # it has been freed
                stamps = Stamps(self._stamps_folder)
            base = self._read([stamps.ref])[0] if stamps.ref else None
            last = self._read(series[-1:])[0] if series else None
            scan = Scan(self.workspace, self._limits, self._excluded, stamps)
            with ThreadPoolExecutor() as threads:
                in_workspace = dataclasses.replace(self.git, directory=self.workspace)
                suspects = threads.submit(stamps.suspects, in_workspace)
                head = threads.submit(read_head, self.workspace)
                listing = list_files(self.workspace, self._folder)
            listing.untracked = [one for one in listing.untracked if not one.endswith(DRAFTS)]
            scan.cover(listing, suspects.result(), *self._carried_over(last, base, also))
            header = _Header(label, time.time(), head.result())
            tree = write_tree(self.git, scan, base.tree if base else None)
            scan.settle(listing)
            message = to_line(header) + b"\n\n" + to_line(self._describe(scan, stamps, base))
            commit = write_commit(self._folder, tree, int(header.taken_at), message)
            stamps.ref = f"{_REFS}/{owner}/{len(series):08}-{os.urandom(4).hex()}"
            write_atomically(self._folder / stamps.ref, f"{commit}\n".encode())
            stamps.reindex(scan.began)
            stamps.save()
            return Checkpoint(commit, tree, owner, label, header.taken_at, header.head)

    def checkpoints(self, owner: str) -> list[Checkpoint]:
        """Return the owner's checkpoints, oldest first."""
        return self._read(self._refs(owner))

    def owners(self) -> set[str]:
        return {ref.parent.name for ref in self._folder.glob(f"{_REFS}/*/[0-9]*")}

    def not_covered(self, checkpoint: Checkpoint) -> dict[str, Reason]:
        """Return what the checkpoint lacks, and why. A folder stands for its missing files."""
        return self.manifest(checkpoint).not_covered()

    def free(self, *owners: str) -> None:
        """Remove these owners' checkpoints, and the copies of files that no other one needs."""
        with self._locked():
            for owner in owners:
                shutil.rmtree(self._folder / _REFS / _checked(owner), ignore_errors=True)
            if not self.owners():
                with contextlib.suppress(FileNotFoundError):
                    (self._folder / "HEAD").unlink()  # first, so that half a store is no store
                    shutil.rmtree(self._folder)
                return
            shutil.rmtree(self._folder / "stamps", ignore_errors=True)  # of an earlier release
            for folder in self._folder.glob("status/*"):
                if not (self._folder / Stamps.load(folder).ref).is_file():
                    shutil.rmtree(folder)
            for report in self._folder.glob("fast_import_crash_*"):
                report.unlink()
            self.git.run("repack", "-adnq", "--window=0", "--no-write-bitmap-index")
            self.git.run("prune", "--expire=now")

    def manifest(self, checkpoint: Checkpoint) -> Manifest:
        if not any((self._folder / _REFS / checkpoint.owner).glob("[0-9]*")):
            raise HiCodexError(
                f"The checkpoints of {checkpoint.owner} are no longer in {self._folder}. "
                "They were pruned or damaged."
            )
        [commit] = read_objects(self.git, [checkpoint.id])
        manifest = from_line(commit.rpartition(b"\n")[2], Manifest)
        refuse_newer_format(self._folder, manifest.format)
        return manifest

    def files(self, checkpoint: Checkpoint) -> list[str]:
        return self.git.names("ls-tree", "-r", "-z", "--name-only", checkpoint.tree)

    def blobs(self, checkpoint: Checkpoint) -> set[str]:
        return {
            entry.split()[2] for entry in self.git.names("ls-tree", "-r", "-z", checkpoint.tree)
        }

    def contents(self, blobs: Collection[str]) -> Generator[bytes]:
        """Yield the content of each blob in order, with only one in memory at a time."""
        return read_objects(self.git, list(blobs))

    def _carried_over(
        self, last: Checkpoint | None, base: Checkpoint | None, also: Collection[str]
    ) -> tuple[list[str] | None, set[str], set[str]]:
        """Build `Scan.cover`'s arguments from the owner's `last` and the stamps' `base`."""
        if not last:
            return [], {*also}, set()
        manifest = self.manifest(last)
        gaps = manifest.paths(Reason.TOO_LARGE, Reason.UNREADABLE)
        return (
            None if base and base.tree == last.tree else self.files(last),
            {*also, *(path for path in gaps if path[-1] != "/")},
            manifest.paths(Reason.TOO_MANY),
        )

    def _describe(self, scan: Scan, stamps: Stamps, base: Checkpoint | None) -> Manifest:
        root = repository_root(self.workspace) or self.workspace
        prefix = "".join(f"{part}/" for part in self.workspace.relative_to(root).parts)
        earlier = self.manifest(base) if base and len(scan.changed) <= MOST_RECENT else None
        described = scan.changed if earlier else stamps.by_path()
        modes = {path: mode_in(stamp) for path, stamp in described.items()}
        return Manifest.of(prefix, modes, scan.left_out, earlier, scan.gone)

    def _refs(self, owner: str) -> list[str]:
        """List the owner's refs in order. They are never packed here, so each is a file."""
        folder = f"{_REFS}/{_checked(owner)}"
        with contextlib.suppress(FileNotFoundError):
            names = os.listdir(self._folder / folder)  # noqa: PTH208 (a run may have thousands)
            return [f"{folder}/{name}" for name in sorted(names) if "." not in name]
        return []

    def _read(self, refs: list[str]) -> list[Checkpoint]:
        ids, found = [(self._folder / ref).read_text().strip() for ref in refs], []
        for ref, name, commit in zip(refs, ids, read_objects(self.git, ids), strict=True):
            header = from_line(commit.split(b"\n\n", 2)[1], _Header)
            tree, owner = commit.split(maxsplit=2)[1].decode(), ref.split("/")[2]
            found.append(Checkpoint(name, tree, owner, header.label, header.taken_at, header.head))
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
            asked = ("HEAD", "--symbolic-full-name", "HEAD", "--")
            code, output, _ = git.run("rev-parse", *asked, accept=(0, 128))
            if not code and len(words := os.fsdecode(output).split("\n")) == 4:
                return Head(words[0], _branch(words[1]))
            # There is no commit yet, or a tag is named HEAD.
            commit = git.ask("rev-parse", "--quiet", "--verify", "HEAD")
            return Head(commit, _branch(git.ask("symbolic-ref", "--quiet", "HEAD") or "HEAD"))
    return None


def _branch(ref: str) -> str | None:
    return None if ref == "HEAD" else ref.removeprefix("refs/heads/")


def _checked(owner: str) -> str:
    if not _OWNER.fullmatch(owner):
        raise ValueError(f"{owner!r} cannot name a series of checkpoints")
    return owner
