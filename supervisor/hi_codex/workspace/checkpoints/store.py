"""Byte-exact copies of a workspace, kept in a private git repository.

A checkpoint is a commit under `refs/checkpoints/<owner>/`. It exists once its ref
does, which is written last, so a kill leaves either a whole checkpoint or none. The user's
repository is asked for names only. Its objects are not borrowed: filters and line-end conversion
make them differ from the files, and `git gc` may remove them.

A launch leaves most new files in a spool, which its commit names. Whoever needs that checkpoint
first imports the spool, and points the same ref at the full commit.

Ignored files are in a tree of their own, that of the commit's parent. So they are in no patch, and
in no tree that a check is said to have passed on.
"""

import contextlib
import dataclasses
import os
import re
import shutil
import sys
import time
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from hi_codex.drafts import DRAFTS
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import make_private_dir, refuse_newer_format, write_atomically
from hi_codex.locks import locked
from hi_codex.paths import key_of, repository_root, state_dir
from hi_codex.workspace.checkpoints.entries import mode_in
from hi_codex.workspace.checkpoints.fast_import import EMPTY_TREE, build_tree, graft, write_tree
from hi_codex.workspace.checkpoints.ignored import list_ignored
from hi_codex.workspace.checkpoints.limits import Limits, Reason
from hi_codex.workspace.checkpoints.listing import Listing, list_files
from hi_codex.workspace.checkpoints.manifest import Manifest, from_line, to_line
from hi_codex.workspace.checkpoints.objects import read_in_pieces, read_objects, write_commit
from hi_codex.workspace.checkpoints.scan import Scan
from hi_codex.workspace.checkpoints.spool import Spool, commands_in, stamps_in
from hi_codex.workspace.checkpoints.stamps import MOST_RECENT, Stamps
from hi_codex.workspace.environments.names import is_dependency_or_cache
from hi_codex.workspace.git import Git, GitRefusedError, NotARepositoryError
from hi_codex.workspace.tree_paths import is_within

_REFS = "refs/checkpoints"
# A release that knows no spool must refuse such a checkpoint, or its undo would delete those files.
_SPOOLED_FORMAT = 1001
_PENDING = ".spooled"  # after the ref in stamps that lack a spool's files, so that none trusts them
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
    ignored: "Checkpoint | None" = None  # the ignored files, if it covers them; no id if none exist
    spooled_ref: str = ""  # its ref, if its trees lack some files. See `CheckpointStore.imported`.

    @property
    def trees(self) -> tuple[str, str | None]:
        """Return a value that two checkpoints share only if they have the same files."""
        return self.spooled_ref or self.tree, self.ignored.tree if self.ignored else None


class _Spooled(msgspec.Struct):
    """What a part of a checkpoint has in the spool."""

    files: list[str]
    stamps: str  # the name of the folder
    began_ns: int


class _Header(msgspec.Struct):
    label: str
    taken_at: float
    head: Head | None
    ignored: tuple[str, str] | None = None  # the id and the tree of `Checkpoint.ignored`
    spooled: list[_Spooled] = []  # one for each part, or none at all

    def checkpoint(self, commit: str, tree: str, ref: str) -> Checkpoint:
        facts = (ref.split("/")[2], self.label, self.taken_at, self.head)
        ignored = Checkpoint(self.ignored[0], self.ignored[1], *facts) if self.ignored else None
        return Checkpoint(commit, tree, *facts, ignored, ref if self.spooled else "")


class _Part(msgspec.Struct):
    """A checkpoint's ordinary files or its ignored ones, while it is being taken."""

    stamps: Stamps
    base: Checkpoint | None  # the one that the stamps describe
    last: Checkpoint | None  # the owner's latest
    scan: Scan
    listing: Listing = msgspec.field(default_factory=Listing)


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
        covers_ignored: bool = False,
    ) -> None:
        self.workspace, self._folder, self._limits = workspace.resolve(), folder, limits
        self.git = Git(
            folder, folder, workspace, variables=_VARIABLES, seconds=_LONGEST_SECONDS, is_ours=True
        )
        self._stamps_folder = folder / "status" / key_of(self.workspace)
        self._covers_ignored, self._excluded = covers_ignored, set[str]()
        for path in (*exclude, folder, state_dir()):
            # Links are resolved only above the workspace. Inside it the agent could point
            # `miruns` at the sources, to keep them out of every checkpoint.
            for root in (workspace.absolute(), self.workspace):
                if root in (whole := Path(os.path.normpath(root / path))).parents:
                    name = whole.relative_to(root).as_posix()
                    self._excluded |= {name, f"{name}/"}

    def take(
        self,
        owner: str,
        label: str,
        *,
        also: Collection[str] = (),
        limits: Limits | None = None,
        spools: bool = False,
    ) -> Checkpoint:
        """Take a checkpoint. It counts `also` among the ordinary files, even if ignored.

        One that `spools` is as safe and returns sooner, but may need to be `imported`.
        """
        if not self.workspace.is_dir():
            raise HiCodexError(f"The workspace {self.workspace} is gone. Put it back first.")
        with self._locked():
            self._create()
            spool = self._new_spool(owner) if spools and sys.platform != "win32" else None
            with ThreadPoolExecutor() as threads:
                head = threads.submit(read_head, self.workspace)
                parts = self._scan(owner, also, limits or self._limits, spool)
            header = _Header(label, time.time(), head.result())
            if any(part.scan.spool_files for part in parts):
                header.spooled = [
                    _Spooled(part.scan.spool_files, part.stamps.folder.name, part.scan.began)
                    for part in parts
                ]
            # The other half is for later checkpoints, the records and the user's own work.
            room = max(0, shutil.disk_usage(self._folder).free - (spool.size if spool else 0)) // 2
            written = []
            for part in parts:
                room = part.scan.fit_into(room)
                written.append(self._write(part))
            taken = self._commit(ref := self._next_ref(owner), header, written)
            for part in parts:
                if part is parts[0] or part.stamps.ref or part.stamps.recent or part.scan.spooled:
                    part.stamps.ref = ref + _PENDING if header.spooled else ref
                    part.stamps.reindex(part.scan.began)
                    part.stamps.save()
            return taken

    def imported(self, checkpoint: Checkpoint) -> Checkpoint:
        """Return the checkpoint with all of its files in its trees. Any process may do this."""
        if not checkpoint.spooled_ref:
            return checkpoint
        with self._locked():
            self._require(checkpoint.owner)
            return self._import_spool(checkpoint.spooled_ref)

    def complete(self, checkpoint: Checkpoint) -> Checkpoint:
        """Store the checkpoint again, with what it had left out for its size as that is now."""
        checkpoint = self.imported(checkpoint)
        now, written = self.take(checkpoint.owner, "look"), []
        with self._locked():
            for old, new in ((checkpoint, now), (checkpoint.ignored, now.ignored)):
                if old and new:
                    tree, manifest = old.tree, self.manifest(old)
                    if paths := self._too_much(manifest):
                        manifest = manifest.grafted(self._modes(tree), self.manifest(new), paths)
                        tree = graft(self.git, tree, new.tree, paths)
                    written.append((tree, manifest))
            header = _Header(checkpoint.label, checkpoint.taken_at, checkpoint.head)
            return self._commit(self._next_ref(checkpoint.owner), header, written)

    def touched(self, owner: str) -> tuple[Checkpoint | None, set[str]]:
        """Return the workspace's latest checkpoint, and the files that may have changed since."""
        with self._locked():
            parts = self._scan(owner, (), self._limits)
        paths = {path for part in parts for path in (*part.scan.changed, *part.scan.gone)}
        return parts[0].base, paths

    def left_out_for_size(self, checkpoint: Checkpoint) -> set[str]:
        """Return what the checkpoint had no room or time for, apart from dependencies."""
        parts = filter(None, (checkpoint, checkpoint.ignored))
        return {path for part in parts for path in self._too_much(self.manifest(part))}

    def checkpoints(self, owner: str) -> list[Checkpoint]:
        """Return the owner's checkpoints, oldest first."""
        return [*map(self.imported, self._read(self._refs(owner)))]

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
            self._remove_stray_spools()
            for folder in self._folder.glob("status/*/"):
                if not (self._folder / Stamps.load(folder).ref).is_file():
                    shutil.rmtree(folder)
            for report in self._folder.glob("fast_import_crash_*"):
                report.unlink()
            self.git.run("repack", "-adnq", "--window=0", "--no-write-bitmap-index")
            self.git.run("prune", "--expire=now")

    def manifest(self, checkpoint: Checkpoint) -> Manifest:
        self._require(checkpoint.owner)
        if not checkpoint.id:
            return self._empty_manifest()
        [commit] = read_objects(self.git, [checkpoint.id])
        manifest = from_line(commit.rpartition(b"\n")[2], Manifest)
        if manifest.format != _SPOOLED_FORMAT:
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

    def pieces(self, blobs: Collection[str]) -> Generator[Iterator[bytes]]:
        """Yield the content of each blob in order, a piece at a time."""
        return read_in_pieces(self.git, list(blobs))

    def _scan(
        self, owner: str, also: Collection[str], limits: Limits, spool: Spool | None = None
    ) -> list[_Part]:
        last = next(iter(self._read(self._refs(owner)[-1:])), None)
        if last and last.spooled_ref:
            last = self._import_spool(last.spooled_ref)
        parts = [self._part(last, limits, spool, ignored=False)]
        parts += [self._part(last, limits, spool, ignored=True)] if self._covers_ignored else []
        ordinary, in_workspace = parts[0], dataclasses.replace(self.git, directory=self.workspace)
        with ThreadPoolExecutor() as threads:
            suspects = [threads.submit(part.stamps.suspects, in_workspace) for part in parts]
            listing = ordinary.listing = list_files(self.workspace, self._folder)
        listing.untracked = [one for one in listing.untracked if not one.endswith(DRAFTS)]
        self._cover(ordinary, suspects[0].result(), also)

        def is_elsewhere(path: str) -> bool:
            is_stored = ordinary.stamps.get(path) and path not in ordinary.scan.gone
            is_new = path in ordinary.scan.changed or path in ordinary.scan.spooled
            return bool(is_stored or is_new or path in self._excluded)

        if self._covers_ignored:
            entries = [one for one in listing.ignored if not is_within(one, self._excluded)]
            parts[1].listing = list_ignored(self.workspace, entries, is_elsewhere)
            self._cover(parts[1], suspects[1].result(), ())
        return parts

    def _part(
        self, last: Checkpoint | None, limits: Limits, spool: Spool | None, *, ignored: bool
    ) -> _Part:
        folder = self._stamps_folder
        stamps = Stamps.load(folder.with_name(f"{folder.name}-ignored") if ignored else folder)
        if not (stamps.ref and (self._folder / stamps.ref).exists()):  # freed, or pending
            stamps = Stamps(stamps.folder)
        base = self._read([stamps.ref])[0] if stamps.ref else None
        if ignored:
            base, last = base and base.ignored, last and last.ignored
        return _Part(
            stamps, base, last, Scan(self.workspace, limits, self._excluded, stamps, spool)
        )

    def _cover(self, part: _Part, suspects: set[str], also: Collection[str]) -> None:
        """Scan a part. What the owner's last checkpoint covered, or tried to, stays covered."""
        last, base = part.last, part.base
        if not (last and last.id):
            return part.scan.cover(part.listing, suspects, [], {*also})
        gaps = self.manifest(last).paths(Reason.TOO_LARGE, Reason.UNREADABLE)
        covered = None if base and base.tree == last.tree else self.files(last)
        wanted = {*also, *(path for path in gaps if path[-1] != "/")}
        return part.scan.cover(part.listing, suspects, covered, wanted)

    def _write(self, part: _Part) -> tuple[str, Manifest]:
        """Store a part's changed files. Return its tree and its manifest."""
        scan, stamps, base = part.scan, part.stamps, part.base
        tree = write_tree(self.git, scan, base.tree if base else None)
        scan.settle(part.listing)
        earlier = self.manifest(base) if base and base.id else None
        if not (earlier and part.last):
            scan.look_at_folders()
        similar = earlier if len(scan.changed) <= MOST_RECENT else None
        described = scan.changed if similar else stamps.by_path()
        modes = {path: mode_in(stamp) for path, stamp in described.items()}
        manifest = Manifest.of(self._prefix(), modes, scan.left_out, similar, scan.gone)
        return tree, manifest.with_folders(scan.folder_modes, earlier)

    def _new_spool(self, owner: str) -> Spool:
        """Its room is half of a checkpoint's, as each file is there twice during the import."""
        self._remove_stray_spools()
        return Spool(self._spool_folder(owner), shutil.disk_usage(self._folder).free // 4)

    def _import_spool(self, ref: str) -> Checkpoint:
        """After a kill, the steps before the ref moves are repeated. Later ones only save time."""
        [(header, taken)] = self._read_with_headers([ref])
        if not header.spooled:
            return taken
        folder, written, added = self._spool_folder(taken.owner), [], []
        for part, spooled in zip((taken, taken.ignored), header.spooled, strict=False):
            assert part
            tree, manifest = part.tree, self.manifest(part)
            if new := stamps_in(files := [folder / name for name in spooled.files]):
                modes = {path: manifest.mode(path, one) for path, one in self._modes(tree).items()}
                modes |= {path: mode_in(stamp) for path, stamp in new.items()}
                whole = Manifest.of(manifest.prefix, modes, manifest.left_out, None, ())
                tree = build_tree(self.git, commands_in(files), tree)
                manifest = whole.with_folders({}, manifest)
            written.append((tree, manifest))
            added.append(new)
        taken = self._commit(ref, _Header(taken.label, taken.taken_at, taken.head), written)
        shutil.rmtree(folder, ignore_errors=True)
        for spooled, new in zip(header.spooled, added, strict=True):
            stamps = Stamps.load(self._folder / "status" / spooled.stamps)
            if stamps.ref == ref + _PENDING:
                stamps.ref = ref
                stamps.update(new, ())
                stamps.reindex(spooled.began_ns)
                stamps.save()
        return taken

    def _remove_stray_spools(self) -> None:
        """Remove those that no checkpoint names, because of a kill or because it was freed."""
        for folder in self._folder.glob("spools/*/"):
            if not any(one.spooled_ref for one in self._read(self._refs(folder.name)[-1:])):
                shutil.rmtree(folder, ignore_errors=True)

    def _spool_folder(self, owner: str) -> Path:
        return self._folder / "spools" / _checked(owner)

    def _commit(self, ref: str, header: _Header, parts: list[tuple[str, Manifest]]) -> Checkpoint:
        """Write the commits of the ordinary and the ignored part, and then their ref."""

        def write(tree: str, manifest: Manifest, parent: str = "") -> str:
            format = _SPOOLED_FORMAT if header.spooled else FORMAT
            message = (
                to_line(header)
                + b"\n\n"
                + to_line(msgspec.structs.replace(manifest, format=format))
            )
            return write_commit(self._folder, tree, int(header.taken_at), message, parent)

        for tree, manifest in parts[1:]:
            is_empty = tree == EMPTY_TREE and not (manifest.left_out or manifest.usual_folder_mode)
            header.ignored = ("" if is_empty else write(tree, manifest), tree)
        commit = write(*parts[0], header.ignored[0] if header.ignored else "")
        write_atomically(self._folder / ref, f"{commit}\n".encode())
        return header.checkpoint(commit, parts[0][0], ref)

    def _next_ref(self, owner: str) -> str:
        return f"{_REFS}/{owner}/{len(self._refs(owner)):08}-{os.urandom(4).hex()}"

    def _modes(self, tree: str) -> dict[str, int]:
        entries = self.git.names("ls-tree", "-r", "-z", tree)
        return {one.partition("\t")[2]: int(one[:6], 8) for one in entries}

    def _require(self, owner: str) -> None:
        if not any((self._folder / _REFS / owner).glob("[0-9]*")):
            raise HiCodexError(
                f"The checkpoints of {owner} are no longer in {self._folder}. "
                "They were pruned or damaged."
            )

    def _too_much(self, manifest: Manifest) -> set[str]:
        paths = manifest.paths(Reason.TOO_LARGE, Reason.TOO_MANY)
        return {path for path in paths if not is_dependency_or_cache(self.workspace, path)}

    def _prefix(self) -> str:
        root = repository_root(self.workspace) or self.workspace
        return "".join(f"{part}/" for part in self.workspace.relative_to(root).parts)

    def _empty_manifest(self) -> Manifest:
        return Manifest.of(self._prefix(), {}, {}, None, ())

    def _refs(self, owner: str) -> list[str]:
        """List the owner's refs in order. They are never packed here, so each is a file."""
        folder = f"{_REFS}/{_checked(owner)}"
        with contextlib.suppress(FileNotFoundError):
            names = os.listdir(self._folder / folder)  # noqa: PTH208 (a run may have thousands)
            return [f"{folder}/{name}" for name in sorted(names) if "." not in name]
        return []

    def _read(self, refs: list[str]) -> list[Checkpoint]:
        return [checkpoint for _, checkpoint in self._read_with_headers(refs)]

    def _read_with_headers(self, refs: list[str]) -> list[tuple[_Header, Checkpoint]]:
        ids, found = [(self._folder / ref).read_text().strip() for ref in refs], []
        for ref, name, commit in zip(refs, ids, read_objects(self.git, ids), strict=True):
            header = from_line(commit.split(b"\n\n", 2)[1], _Header)
            tree = commit.split(maxsplit=2)[1].decode()
            found.append((header, header.checkpoint(name, tree, ref)))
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
