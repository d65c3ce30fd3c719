"""Describing a request for approval, and running the approved command."""

import os
import shlex
import time
from pathlib import Path

from msgspec.structs import replace

from hi_codex.codex.events import CommandRequest
from hi_codex.process.agent_folders import own_program
from hi_codex.process.shell import run_command
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.approvals.agents_files import writable_programs, written_files
from hi_codex.run.attempts.program import inherited_environment
from hi_codex.run.context import StepContext
from hi_codex.run.steps import RunApproved
from hi_codex.text import printable, some_paths, visible


def describe(context: StepContext, request: CommandRequest) -> events.Fact:
    """Work out what a person must know of the request. The agent's processes must have ended."""
    saved = context.state.saved
    if not request.command:
        return events.ApprovalAsked(request, [])
    folder = Path(os.path.realpath(Path(saved.workspace, request.folder)))
    writable = context.confinement.sandbox.writable_folders(Path(saved.workspace))
    path = _environment(saved).get("PATH", "")
    written = written_files(request.command, folder, writable, saved.began_at)
    changed = (Path(saved.workspace, change.path) for change in saved.record.files)
    files = {
        "The command runs or reads what the agent wrote": written,
        "The agent can change this program and what it loads": writable_programs(
            request.command, path, writable
        ),
        "The command may use any file that the agent changed": [
            file for file in changed if file not in written
        ],
    }
    cautions = [
        f"{words}: {some_paths([visible(os.path.relpath(one, folder)) for one in paths])}."
        for words, paths in files.items()
        if paths
    ]
    return events.ApprovalAsked(replace(request, folder=printable(str(folder))), cautions)


async def run_approved(context: StepContext, _: RunApproved) -> events.Fact:
    saved, seconds = context.state.saved, context.state.config.until_timeout_ms / 1000
    request, began = saved.approved, time.time()
    assert request
    if context.scope.cancel_called:
        return events.Ready()
    context.emit(events.ApprovedCommandStarted())
    try:
        # Only one supervisor can ever make this file, so not even a kill runs the command twice.
        used = run_store.folder(saved.id) / f"approval-{saved.record.approvals[-1].id}.used"
        used.touch(exist_ok=False)
    except FileExistsError:
        return events.ApprovedCommandEnded(None, "")
    command = request.command
    if bash := own_program("bash"):  # which the agent wrote the command for
        command = shlex.join(["exec", bash, "-c", command])
    ended: tuple[int | None, str] = (None, "")
    with context.scope:
        ended = await run_command(command, Path(request.folder), _environment(saved), seconds)
    if observer := context.changes.observer:
        observer.unobserved(began, time.time(), request.command)
    return events.ApprovedCommandEnded(*ended)


def _environment(saved: SavedRun) -> dict[str, str]:
    """Return the variables that the agent's own commands have."""
    inherited = inherited_environment(saved)
    return inherited | (saved.worktree.environment.variables(inherited) if saved.worktree else {})
