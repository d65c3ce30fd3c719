"""How a run calls Codex, and in what environment."""

from pathlib import Path

from hi_codex.codex.flags import Flag, chooses_approvals, merged
from hi_codex.codex.program import child_environment, exec_command, split_environment
from hi_codex.codex.user_config import command_variables, setting_flag
from hi_codex.process.keeper_process import Program
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.checks import caches
from hi_codex.run.checks.confinement import confinement_of
from hi_codex.run.state import RunState
from hi_codex.text import printable


def next_attempt(state: RunState, codex: str) -> Program:
    saved, session = state.saved, state.saved.session
    own, fallback = (
        [Flag("--model", model)] if model else [] for model in (saved.model, state.work.fallback)
    )
    resumed = session.id if session and session.established else None
    inherited = inherited_environment(saved)
    safe, withheld = split_environment(inherited, Path(saved.workspace))
    chosen = confinement_of(saved, state.config).agent_flags(saved.flags, resumes=bool(resumed))
    # Codex grants nothing by itself. `run/approvals` asks a person instead.
    policy = [] if chooses_approvals(chosen) else [setting_flag("approval_policy", "never")]
    flags = merged(own, policy, chosen, fallback, _variable_flags(saved, inherited, withheld))
    return Program(exec_command(codex, flags, resumed), saved.workspace, safe)


def inherited_environment(saved: SavedRun) -> dict[str, str]:
    """Return the environment for the agent and the checks, before a worktree adapts it."""
    return child_environment() | ({"HI_CODEX_SLOT": str(saved.slot)} if saved.slot else {})


def _variable_flags(
    saved: SavedRun, inherited: dict[str, str], withheld: dict[str, str]
) -> list[Flag]:
    """Give the agent's commands the variables that Codex itself must not have."""
    policy = command_variables(saved.flags, Path(saved.workspace))
    users = inherited | policy.fixed
    # PATH is given even if it is the same, since a login shell may reset it.
    variables = {"PATH": users.get("PATH", "")}
    if policy.inherits_all:
        variables |= {name: users[name] for name in withheld}
    if saved.worktree:
        variables |= saved.worktree.environment.agent_variables(users)
    if saved.is_set_up:
        variables |= caches.filled_stores(caches.cache_folder(Path(saved.project_root)))
    return [
        setting_flag(f"shell_environment_policy.set.{name}", printable(value))
        for name, value in variables.items()
        if value and name.isidentifier()
    ]
