"""Reading the file that holds a plan, and finding where an agent can read it."""

import os
from pathlib import Path

import msgspec

from hi_codex.batch.plans.plan import Plan, parse_plan
from hi_codex.errors import HiCodexError
from hi_codex.files import open_regular
from hi_codex.text import printable
from hi_codex.workspace.worktrees import Worktree

MAX_BYTES = 1_000_000


class _TaskmasterState(msgspec.Struct, rename="camel"):
    current_tag: str = ""


def read_plan(path: Path) -> Plan:
    data = read_bytes(path)
    try:
        text = data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HiCodexError(f"{path}:{line}: This is not UTF-8. Save the plan as UTF-8.") from None
    return parse_plan(text, str(path), tag=_current_tag(path))


def read_bytes(path: Path) -> bytes:
    try:
        with open_regular(path) as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise HiCodexError(f"The plan {path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise HiCodexError(f"The plan {path} is larger than {MAX_BYTES:,} bytes. Split it.")
    return data


def path_for_agent(plan: Path, branch: Worktree) -> str:
    """Return a path that leads to the plan from a task's workspace, or "" if the plan is gone.

    That is the worktree's own copy if the plan is committed as it is, and else the user's file.
    """
    try:
        data = read_bytes(plan)
    except HiCodexError:
        return ""
    plan, project = plan.resolve(), Path(branch.project).resolve()
    if plan.is_relative_to(project) and _committed(plan.relative_to(project), branch) == data:
        return printable(os.path.relpath(plan, project / branch.prefix))
    return printable(str(plan))


def _committed(path: Path, branch: Worktree) -> bytes | None:
    try:
        return branch.project_git().run("cat-file", "blob", f"{branch.base}:{path}").output
    except HiCodexError:
        return None


def _current_tag(plan: Path) -> str:
    """Taskmaster keeps its plan in `.taskmaster/tasks`, and the tag in use beside that folder."""
    folder = plan.resolve().parent.parent
    if folder.name != ".taskmaster":
        return ""
    try:
        data = read_bytes(folder / "state.json").removeprefix(b"\xef\xbb\xbf")
        return msgspec.json.decode(data, type=_TaskmasterState).current_tag
    except (HiCodexError, ValueError):  # Taskmaster falls back on its default tag too
        return ""
