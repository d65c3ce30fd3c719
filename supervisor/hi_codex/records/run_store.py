"""The state folder's side of every run: its plan, its lock, and the indexes that find it.

runs/<id>/plan.json, baseline.json, lock, inbox/
workspaces/<key>/<id>        the runs of one workspace
owners/<session id>          the run that a session belongs to
"""

import contextlib
import math
import os
import re
import shutil
from pathlib import Path

from hi_codex.clock import now
from hi_codex.errors import HiCodexError
from hi_codex.files import read_json, write_atomically, write_json
from hi_codex.locks import is_held, locked
from hi_codex.paths import key_of, state_dir
from hi_codex.records.run_record import RUN_ID, RunRecord
from hi_codex.records.saved_run import SavedRun
from hi_codex.times import id_stamp

_CLAIM_SECONDS = 2  # outlasts a reader's probe, and a supervisor that is on its way out


def new_run_id() -> str:
    """Return a new id. Ids sort by their time of creation, to the millisecond."""
    return id_stamp(now())[:-3] + os.urandom(2).hex()


def run_dir(run_id: str) -> Path:
    return state_dir() / "runs" / run_id


def ids_in(folder: Path) -> list[str]:
    """List the run ids that name entries of `folder`, newest first."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 (ten times as fast as `iterdir`)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(filter(re.compile(RUN_ID).fullmatch, names), reverse=True)


def all_ids() -> list[str]:
    return ids_in(state_dir() / "runs")


def workspace_ids(workspace: Path) -> list[str]:
    return ids_in(_workspace_index(workspace))


def choose(part: str | None, local_ids: list[str], workspace: Path) -> str:
    """Find the id that starts or ends with `part`, here first. The default is the latest here."""
    if part is None and local_ids:
        return local_ids[0]
    if part is None:
        raise HiCodexError(
            f"There is no run in {workspace}. Start one with a goal, or see `hi-codex runs --all`."
        )
    if run_id := _only_fit(local_ids, part) or _only_fit(all_ids(), part):
        return run_id
    raise HiCodexError(f'No run\'s id fits "{part}". `hi-codex runs --all` lists them.')


def _only_fit(ids: list[str], part: str) -> str | None:
    found = [one for one in ids if part and (one.startswith(part) or one.endswith(part))]
    if len(found) > 1:
        shown = ", ".join(found[:3])
        raise HiCodexError(f'"{part}" fits {len(found)} runs ({shown}). Give more of the id.')
    return found[0] if found else None


def exists(run_id: str) -> bool:
    return bool(re.fullmatch(RUN_ID, run_id)) and (run_dir(run_id) / "plan.json").exists()


def load(run_id: str) -> SavedRun:
    if not exists(run_id):
        raise HiCodexError(f"Run {run_id} is not known here. `hi-codex runs --all` lists the runs.")
    remedy = "Carry on with `hi-codex --session UUID`; `hi-codex show` gives the session's id."
    return read_json(run_dir(run_id) / "plan.json", SavedRun, remedy=remedy)


def save(saved: SavedRun) -> None:
    write_json(run_dir(saved.id) / "plan.json", saved)
    for entry in _index_entries(saved):
        if not entry.exists():
            write_atomically(entry, b"", sync=False)


def run_of_session(session_id: str) -> str | None:
    try:
        run_id = _owner_file(session_id).read_text()
    except OSError:
        return None
    return run_id if exists(run_id) else None


def own_session(session_id: str, run_id: str) -> None:
    write_atomically(_owner_file(session_id), run_id.encode(), sync=False)


def remove(saved: SavedRun) -> None:
    """Delete the run from the state folder. The caller must hold its claim."""
    for session_id in saved.record.sessions:
        if run_of_session(session_id) == saved.id:
            _owner_file(session_id).unlink()
    for entry in _index_entries(saved):
        entry.unlink(missing_ok=True)
    shutil.rmtree(run_dir(saved.id), ignore_errors=True)


def discard_if_unused(run_id: str) -> None:
    """Delete the folder of a run that never got a goal."""
    if not exists(run_id):
        shutil.rmtree(run_dir(run_id), ignore_errors=True)


def claim(run_id: str, seconds: float = _CLAIM_SECONDS) -> contextlib.AbstractContextManager[None]:
    """Take the lock that makes this process the run's only supervisor."""
    busy = (
        f"Run {run_id} already has a supervisor. Watch it with `hi-codex attach {run_id}`, or "
        f"end it with `hi-codex stop {run_id}`."
    )
    return locked(run_dir(run_id) / "lock", seconds, busy)


def adoption_lock() -> contextlib.AbstractContextManager[None]:
    """Lock the index of sessions, so that two processes cannot adopt the same one."""
    busy = "Another hi-codex is still importing a session. Try again in a moment."
    return locked(state_dir() / "owners" / "lock", 60, busy)


def needs_settling(record: RunRecord) -> bool:
    """Return whether a kill, or somebody's commit on its branch, has outdated the record."""
    if record.ended and record.worktree and record.worktree.status != "discarded":
        with contextlib.suppress(HiCodexError, OSError):
            return record.orphaned or branch_has_moved(load(record.id))
    return bool(record.orphaned)


def branch_has_moved(saved: SavedRun) -> bool:
    """Return whether the run's branch has changed since its files were counted."""
    tree = saved.worktree
    return bool(tree and saved.span and tree.exists and tree.tip() not in (None, saved.span.tip))


def note_alive(run_id: str) -> None:
    with contextlib.suppress(OSError):
        (run_dir(run_id) / "alive").touch(0o600)


def has_worked(run_id: str) -> bool:
    return last_alive(run_id) != math.inf


def last_alive(run_id: str) -> float:
    """Return when a supervisor last had Codex or a check at work, or infinity if unknown."""
    try:
        return (run_dir(run_id) / "alive").stat().st_mtime
    except OSError:
        return math.inf


def is_supervised(run_id: str) -> bool:
    return exists(run_id) and is_held(run_dir(run_id) / "lock")


def _index_entries(saved: SavedRun) -> list[Path]:
    return [
        _workspace_index(Path(place)) / saved.id
        for place in {saved.workspace, saved.project_root, saved.origin}
    ]


def _workspace_index(workspace: Path) -> Path:
    return state_dir() / "workspaces" / key_of(workspace)


def _owner_file(session_id: str) -> Path:
    return state_dir() / "owners" / re.sub(r"[^\w-]", "_", session_id.lower())
