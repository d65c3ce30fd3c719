"""How a run calls Codex, and in what environment."""

import json

from hi_codex.codex.flags import Flag, merged, overrides
from hi_codex.codex.program import child_environment, exec_command
from hi_codex.process.keeper_process import Program
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.state import RunState

_SET = "shell_environment_policy.set."


def next_attempt(state: RunState, codex: str) -> Program:
    saved, session = state.saved, state.saved.session
    own, fallback = (
        [Flag("--model", model)] if model else [] for model in (saved.model, state.work.fallback)
    )
    resumed = session.id if session and session.established else None
    inherited = inherited_environment(saved)
    flags = merged(own, saved.flags, fallback, _worktree_flags(saved, inherited))
    return Program(exec_command(codex, flags, resumed), saved.workspace, inherited)


def inherited_environment(saved: SavedRun) -> dict[str, str]:
    """Return the environment for Codex and the checks, before a worktree adapts it."""
    return child_environment() | ({"HI_CODEX_SLOT": str(saved.slot)} if saved.slot else {})


def _worktree_flags(saved: SavedRun, inherited: dict[str, str]) -> list[Flag]:
    """Give the worktree's variables to the agent's commands, and not to Codex itself.

    Codex runs `git` from its own PATH outside the sandbox, and the agent could plant one.
    """
    if not saved.worktree:
        return []
    given = overrides(saved.flags).items()
    users = inherited | {key.removeprefix(_SET): one for key, one in given if key.startswith(_SET)}
    # PATH is given even if it is the same, since a login shell may reset it.
    variables = {"PATH": users.get("PATH", "")} | saved.worktree.environment.agent_variables(users)
    return [
        Flag("--config", f"{_SET}{name}={_as_toml(value)}")
        for name, value in variables.items()
        if value and name.isidentifier()
    ]


def _as_toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
