"""How a run calls Codex, and in what environment."""

from hi_codex.codex.flags import Flag, merged
from hi_codex.codex.program import child_environment, exec_command
from hi_codex.process.keeper_process import Program
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.data.state import RunState


def next_attempt(state: RunState, codex: str) -> Program:
    saved, session = state.saved, state.saved.session
    own, fallback = (
        [Flag("--model", model)] if model else [] for model in (saved.model, state.work.fallback)
    )
    resumed = session.id if session and session.established else None
    command = exec_command(codex, merged(own, saved.flags, fallback), resumed)
    return Program(command, saved.workspace, run_environment(saved))


def run_environment(saved: SavedRun) -> dict[str, str]:
    """Return the environment for Codex, the checks and a worktree's set-up command."""
    return child_environment() | ({"HI_CODEX_SLOT": str(saved.slot)} if saved.slot else {})
