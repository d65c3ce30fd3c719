"""Taking back the changes between two checkpoints, and making them again.

Each step compares a file with both checkpoints, so an undo that was killed can simply be run
again, or be taken back by a redo.
"""

import contextlib
import stat
from collections.abc import Collection, Mapping, Sequence

import msgspec

from hi_codex.workspace.checkpoints.diff import Change, Diff, Version
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.moves import renamed, taken_from_folders
from hi_codex.workspace.checkpoints.restore import (
    delete_file,
    remove_drafts,
    set_folder_mode,
    write_file,
)
from hi_codex.workspace.checkpoints.scan import identity_of
from hi_codex.workspace.checkpoints.store import Checkpoint, CheckpointStore
from hi_codex.workspace.tree_paths import folders_above, matches

# The labels of the checkpoints that are taken here.
PREVIEW, BEFORE_UNDO, BEFORE_REDO, BEFORE_PROTECT = "preview", "undo", "redo", "protect"


class UndoPlan(msgspec.Struct, frozen=True):
    restore: dict[str, Version]
    delete: list[str]
    kept: list[str]  # left alone, as they were edited since
    not_covered: dict[str, Reason]


class Undone(msgspec.Struct, frozen=True):
    saved: Checkpoint  # the workspace just before
    restored: list[str]
    deleted: list[str]
    kept: list[str]
    not_covered: dict[str, Reason]
    failed: dict[str, str]  # the system's reason for each path that could not be put back


def plan_changes(
    wanted: Mapping[str, Change],
    present: Mapping[str, Version | None],
    not_covered: Mapping[str, Reason],
    untouchable: Mapping[str, Reason],
) -> UndoPlan:
    """Bring each file from its `old` version to its `new` one, unless it now is neither."""
    plan = UndoPlan({}, [], [], dict(not_covered))
    for path, (expected, target) in wanted.items():
        if path in untouchable:
            plan.not_covered[path] = untouchable[path]
        elif present[path] == target:
            continue
        elif present[path] != expected:
            plan.kept.append(path)
        elif target:
            plan.restore[path] = target
        else:
            plan.delete.append(path)
    return plan


def plan_undo(diff: Diff, *, redo: bool = False) -> UndoPlan:
    """Work out what `undo` would do now, without changing the workspace."""
    return _plan_whole(diff, _save(diff, PREVIEW), redo)[0]


def undo(diff: Diff, *, redo: bool = False, agreed: UndoPlan | None = None) -> Undone:
    """Put the files back to `diff.older`, or with `redo` forward to `diff.newer`.

    The plan is made afresh, since files may have been edited while the user read `agreed`.
    Nothing is touched that `agreed` did not name.
    """
    remove_drafts(diff.store.workspace, diff.changes)
    saved = _save(diff, BEFORE_REDO if redo else BEFORE_UNDO)
    plan, present = _plan_whole(diff, saved, redo)
    if agreed:
        for path in sorted({*plan.restore, *plan.delete} - {*agreed.restore, *agreed.delete}):
            plan.kept.append(path)
            if not plan.restore.pop(path, None):
                plan.delete.remove(path)
    return _apply(diff.store, plan, present, saved, _folder_modes(diff, plan, redo))


def restore_matching(
    store: CheckpointStore, original: Checkpoint, globs: Sequence[str], keep: Collection[str] = ()
) -> Undone:
    """Make the files that match `globs` as they were, which includes deleting new ones.

    They are as they were only if both `failed` and `not_covered` come back empty.
    """
    protected = [path for path in store.files(original) if matches(path, globs)]
    saved = store.take(original.owner, BEFORE_PROTECT, also=protected)
    diff = Diff(store, original, saved)
    folders = {folder[:-1] for path in protected for folder in folders_above(path)}
    chosen = {
        path: Change(new, old)
        for path, (old, new) in diff.changes.items()
        if path in folders or matches(path, globs)  # a link may have replaced a folder
        if path not in keep and path not in diff.ignored
    }
    before, after = diff.old_manifest.left_out, diff.new_manifest.left_out
    # Of a file that is not covered, all that is known is whether it was written. New ignored
    # files and ignored folders are passed over, since running the tests writes caches there.
    unsure = {
        path: entry.reason
        for path, entry in (after | before).items()
        if matches(path, globs)
        and path not in keep
        and (entry.reason is not Reason.IGNORED or (path in before and path[-1] != "/"))
        and (path not in before or entry.identity != identity_of(store.workspace / path))
    }
    plan, present = _plan(diff, chosen, saved, renamed(diff), unsure)
    return _apply(store, plan, present, saved, _folder_modes(diff, plan, redo=False))


def _save(diff: Diff, label: str) -> Checkpoint:
    return diff.store.take(diff.newer.owner, label, also=diff.changes.keys() - diff.ignored)


def _plan_whole(
    diff: Diff, now: Checkpoint, redo: bool
) -> tuple[UndoPlan, dict[str, Version | None]]:
    if redo:
        return _plan(diff, diff.changes, now, {}, diff.not_covered)
    wanted = {path: Change(new, old) for path, (old, new) in diff.changes.items()}
    moved = taken_from_folders(diff) | renamed(diff)
    if moved and diff.older.ignored:  # a covered file's new name is not its only copy
        copied = diff.store.blobs(diff.older.ignored)
        moved = {
            path: why
            for path, why in moved.items()
            if not ((version := diff.changes[path].new) and version.blob in copied)
        }
    return _plan(diff, wanted, now, moved, diff.not_covered)


def _folder_modes(diff: Diff, plan: UndoPlan, redo: bool) -> dict[str, int]:
    """Return the modes to give the folders of restored files. One that the user set stays."""
    modes = {}
    for part, is_ignored in ((diff, False), (diff.of_ignored, True)):
        if not part:
            continue
        wanted, left = (part.old_manifest, part.new_manifest)[:: -1 if redo else 1]
        paths = (path for path in plan.restore if (path in diff.ignored) == is_ignored)
        for folder in {folder for path in paths for folder in folders_above(path)}:
            present = None
            with contextlib.suppress(OSError):
                if stat.S_ISDIR(found := (diff.store.workspace / folder[:-1]).lstat().st_mode):
                    present = stat.S_IMODE(found)
            mode = wanted.folder_mode(folder)
            if mode is not None and present in (None, left.folder_mode(folder)):
                modes[folder] = mode
            elif present is not None:
                modes.setdefault(folder, present)  # deleting its files may remove it
    return modes


def _plan(
    diff: Diff,
    wanted: Mapping[str, Change],
    now: Checkpoint,
    moved: Mapping[str, Reason],
    not_covered: Mapping[str, Reason],
) -> tuple[UndoPlan, dict[str, Version | None]]:
    since = Diff(diff.store, diff.newer, now)
    present = {path: since.apparent_changes.get(path, diff.changes[path]).new for path in wanted}
    gaps = since.new_manifest.not_covered()
    gaps |= since.of_ignored.new_manifest.not_covered() if since.of_ignored else {}
    untouchable = {path: gaps[path] for path in wanted if path in gaps and not present[path]}
    return plan_changes(wanted, present, not_covered, {**untouchable, **moved}), present


def _apply(
    store: CheckpointStore,
    plan: UndoPlan,
    present: Mapping[str, Version | None],
    saved: Checkpoint,
    folder_modes: Mapping[str, int],
) -> Undone:
    done = Undone(saved, [], [], plan.kept, plan.not_covered, {})
    for path in plan.delete:  # first, since one may stand where a folder is needed
        try:
            delete_file(store.workspace, path)
            done.deleted.append(path)
        except OSError as error:
            done.failed[path] = error.strerror or str(error)
    # A private folder is private before its files are back, and a read-only one only afterwards.
    _set_modes(store, {folder: mode | stat.S_IRWXU for folder, mode in folder_modes.items()})
    blobs = [version.blob for version in plan.restore.values()]
    with contextlib.closing(store.pieces(blobs)) as contents:
        for (path, version), data in zip(plan.restore.items(), contents, strict=True):
            try:
                write_file(store.workspace, path, data, version.mode, replace=bool(present[path]))
                done.restored.append(path)
            except OSError as error:
                done.failed[path] = error.strerror or str(error)
    _set_modes(store, folder_modes)
    return done


def _set_modes(store: CheckpointStore, modes: Mapping[str, int]) -> None:
    for folder, mode in sorted(modes.items()):
        with contextlib.suppress(OSError):  # whatever is in the way is reported for the files
            set_folder_mode(store.workspace, folder, mode)
