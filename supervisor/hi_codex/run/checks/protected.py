"""Putting the protected files back as they were."""

import anyio.to_thread

from hi_codex.errors import HiCodexError
from hi_codex.records.checkpoints import RunCheckpoints
from hi_codex.run import events
from hi_codex.run.context import StepContext
from hi_codex.text import printable


async def restore_protected(
    context: StepContext, *, resuming: bool = False
) -> events.ProtectedRestored:
    """Restore the protected files. When `resuming`, keep what others have edited since."""
    globs, restored = context.state.config.protect, events.ProtectedRestored([], [], [])
    if globs and (checkpoints := context.changes.checkpoints):
        try:
            restored = await anyio.to_thread.run_sync(_restore, checkpoints, globs, resuming)
        except (OSError, HiCodexError) as error:
            restored = events.ProtectedRestored([], [], [f"{', '.join(globs)} ({error})"])
        context.emit(restored)
    return restored


def _restore(
    checkpoints: RunCheckpoints, globs: tuple[str, ...], resuming: bool
) -> events.ProtectedRestored:
    from hi_codex.workspace.checkpoints.undo import restore_matching

    keep = checkpoints.edited_since_end() if resuming else set()
    done = restore_matching(checkpoints.store, checkpoints.original(), globs, keep)
    lists = (done.restored, done.deleted, [*done.failed, *done.not_covered, *done.kept])
    return events.ProtectedRestored(*([printable(path) for path in paths] for paths in lists))
