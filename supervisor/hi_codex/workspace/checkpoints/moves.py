"""Files that look like a run's work, but are the user's own under another name.

After `mv .env env.old`, the new name holds the only copy of a file that no checkpoint covered,
and an undo must leave it alone.
"""

import contextlib

from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.scan import identity_of
from hi_codex.workspace.tree_paths import folders_above

_CLOCK_SLACK_SECONDS = 2


def renamed(diff: Diff) -> dict[str, Reason]:
    """Find the new files that are, or lie in, a renamed path that was left out before."""
    left_out = diff.old_manifest.left_out
    reasons = {entry.identity: entry.reason for entry in left_out.values() if entry.identity}
    places = {path: (path, *folders_above(path)) for path, one in diff.changes.items() if one.new}
    found = {
        place: reasons.get(identity_of(diff.store.workspace / place))
        for place in set().union(*places.values()) - left_out.keys()
    }
    return {path: why for path in places for why in map(found.get, places[path]) if why}


def taken_from_folders(diff: Diff) -> dict[str, Reason]:
    """Find the new files that may have been moved out of a folder that was left out.

    They are older than the run, yet their content is new to it. So are the files of an unpacked
    archive, which are kept as well.
    """
    if not any(path.endswith("/") for path in diff.old_manifest.left_out):
        return {}
    began, suspects = diff.older.taken_at - _CLOCK_SLACK_SECONDS, {}
    for path, change in diff.changes.items():
        with contextlib.suppress(OSError):
            if change.new and (diff.store.workspace / path).lstat().st_mtime < began:
                suspects[path] = change.new.blob
    known = diff.store.blobs(diff.older) if suspects else set()
    return {path: Reason.IGNORED for path, blob in suspects.items() if blob not in known}
