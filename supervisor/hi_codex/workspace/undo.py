"""Taking back the changes between two checkpoints, and making them again.

Each step compares a file with both checkpoints, so an undo that was killed can simply be run
again, or be taken back by a redo.
"""

import contextlib
from collections.abc import Collection, Mapping, Sequence

import msgspec

from hi_codex.workspace.checkpoints import Checkpoint, CheckpointStore
from hi_codex.workspace.diff import Change, Diff, Version
from hi_codex.workspace.limits import Reason
from hi_codex.workspace.restore import delete_file, remove_drafts, write_file
from hi_codex.workspace.scan import identity_of
from hi_codex.workspace.tree_paths import folders_above, is_within, matches

# The labels of the checkpoints that are taken here.
PREVIEW, BEFORE_UNDO, BEFORE_REDO, BEFORE_PROTECT = "preview", "undo", "redo", "protect"


class UndoPlan(msgspec.Struct, frozen=True):
    restore: dict[str, Version]
    delete: list[str]
    kept: list[str]  # edited since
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
    """What `undo` would do now. No file in the workspace changes."""
    return _plan(diff, diff.changes, _save(diff, PREVIEW), redo)[0]


def undo(diff: Diff, *, redo: bool = False, agreed: UndoPlan | None = None) -> Undone:
    """Put the files back to `diff.older`, or with `redo` forward to `diff.newer`.

    The plan is made afresh, since files may have been edited while the user read `agreed`.
    Nothing is touched that `agreed` did not name.
    """
    remove_drafts(diff.store.workspace, diff.changes)
    saved = _save(diff, BEFORE_REDO if redo else BEFORE_UNDO)
    plan, present = _plan(diff, diff.changes, saved, redo)
    if agreed:
        for path in sorted({*plan.restore, *plan.delete} - {*agreed.restore, *agreed.delete}):
            plan.kept.append(path)
            if not plan.restore.pop(path, None):
                plan.delete.remove(path)
    return _apply(diff.store, plan, present, saved)


def restore_matching(store: CheckpointStore, original: Checkpoint, globs: Sequence[str]) -> Undone:
    """Make the files that match `globs` as they were, which includes deleting new ones.

    They are as they were only if both `failed` and `not_covered` come back empty.
    """
    protected = [path for path in store.files(original) if matches(path, globs)]
    saved = store.take(original.owner, BEFORE_PROTECT, also=protected)
    diff = Diff(store, original, saved)
    folders = {folder[:-1] for path in protected for folder in folders_above(path)}
    chosen = {
        path: change
        for path, change in diff.changes.items()
        if path in folders or matches(path, globs)  # a link may have replaced a folder
    }
    plan, present = _plan(diff, chosen, saved, redo=False)
    before, after = diff.old_manifest.left_out, diff.new_manifest.left_out
    # Of a file that is not covered, all that is known is whether it was written. New ignored
    # files and ignored folders are passed over, since running the tests writes caches there.
    unsure = {
        path: entry.reason
        for path, entry in (after | before).items()
        if matches(path, globs)
        and (entry.reason is not Reason.IGNORED or (path in before and path[-1] != "/"))
        and (path not in before or entry.identity != identity_of(store.workspace / path))
    }
    plan = msgspec.structs.replace(plan, not_covered=unsure)
    return _apply(store, plan, present, saved)


def _save(diff: Diff, label: str) -> Checkpoint:
    return diff.store.take(diff.newer.owner, label, also=diff.changes)


def _plan(
    diff: Diff, changes: Mapping[str, Change], now: Checkpoint, redo: bool
) -> tuple[UndoPlan, dict[str, Version | None]]:
    since = Diff(diff.store, diff.newer, now)
    present = {path: since.apparent_changes.get(path, one).new for path, one in changes.items()}
    wanted = {path: one if redo else Change(one.new, one.old) for path, one in changes.items()}
    gaps = since.new_manifest.not_covered()
    untouchable = {path: gaps[path] for path in changes if path in gaps and not present[path]}
    if not redo:
        untouchable |= _moved_into_view(diff, [path for path in changes if present[path]])
    return plan_changes(wanted, present, diff.not_covered, untouchable), present


def _moved_into_view(diff: Diff, paths: Collection[str]) -> dict[str, Reason]:
    """After `mv .env env.old` the new name holds the only copy of a file that was not covered."""
    reasons = {one.identity: one.reason for one in diff.old_manifest.left_out.values()}
    reasons.pop("", None)
    unmoved = diff.old_manifest.left_out.keys()
    places = {place for path in paths for place in (path, *folders_above(path))} - unmoved
    identities = {place: identity_of(diff.store.workspace / place) for place in places}
    moved = {place: reasons[one] for place, one in identities.items() if one in reasons}
    return {
        path: next(moved[place] for place in (path, *folders_above(path)) if place in moved)
        for path in paths
        if is_within(path, moved)
    }


def _apply(
    store: CheckpointStore, plan: UndoPlan, present: Mapping[str, Version | None], saved: Checkpoint
) -> Undone:
    done = Undone(saved, [], [], plan.kept, plan.not_covered, {})
    for path in plan.delete:  # first, since one may stand where a folder is needed
        try:
            delete_file(store.workspace, path)
            done.deleted.append(path)
        except OSError as error:
            done.failed[path] = error.strerror or str(error)
    blobs = [version.blob for version in plan.restore.values()]
    with contextlib.closing(store.contents(blobs)) as contents:
        for (path, version), data in zip(plan.restore.items(), contents, strict=True):
            try:
                write_file(store.workspace, path, data, version.mode, replace=bool(present[path]))
                done.restored.append(path)
            except OSError as error:
                done.failed[path] = error.strerror or str(error)
    return done
