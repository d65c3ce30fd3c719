"""The sandbox of a run: what its agent is denied, and how the agent's code is run by us."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hi_codex.codex.flags import Flag, chooses_sandbox, without
from hi_codex.codex.program import codex_command, find_codex, split_environment
from hi_codex.codex.sandbox import (
    FULL_ACCESS,
    PROFILE,
    PROTECTED_NAMES,
    WORKSPACE_WRITE,
    Sandbox,
    find_bubblewrap,
    profile_flag,
    sandbox_of,
)
from hi_codex.codex.user_config import setting_flag
from hi_codex.config.load import Settings, holds_secrets, user_file
from hi_codex.config.schema import Config
from hi_codex.config.trust import PROJECT_FILES
from hi_codex.errors import HiCodexError
from hi_codex.paths import real_path, server_dir, state_dir
from hi_codex.process import bubblewrap, exposure
from hi_codex.process.agent_folders import own_environment
from hi_codex.process.placeholders import is_placeholder
from hi_codex.process.python import helper_command
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.checks import caches
from hi_codex.text import some_paths

if TYPE_CHECKING:
    from hi_codex.records.saved_batch import SavedBatch

OPENING = 'set "confineChecks" to false'
_PROBE_SECONDS = 30


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox
    settings: Settings
    codex: str
    cache: Path
    is_wanted: bool = True  # the user has not let the checks out of it
    hidden: Sequence[Path] = ()
    read_only: Sequence[Path] = ()
    unmovable: Sequence[Path] = ()  # writable folders around what is read-only

    @property
    def confines_commands(self) -> bool:
        return self.is_wanted and self.sandbox.mode != FULL_ACCESS

    @property
    def narrows_agent(self) -> bool:
        """Return whether the agent's sandbox can be told of hidden and read-only paths."""
        return not (self.sandbox.mode == FULL_ACCESS or self.sandbox.is_fixed)

    def also_writing(self, folders: Sequence[Path]) -> "Confinement":
        added = (*self.sandbox.added, *folders)
        return replace(self, sandbox=replace(self.sandbox, added=added))

    def agent_flags(self, flags: Sequence[Flag], *, resumes: bool) -> list[Flag]:
        """Turn the choice of a sandbox into a profile that is as narrow or narrower."""
        # Hiding anything slows Codex's start. An empty folder is hidden only from an agent that
        # could call a server which is started meanwhile.
        is_online = (
            self.sandbox.network or self.sandbox.profile or self.settings.config.worktree.setup
        )
        hidden = [path for path in self.hidden if is_online or not _is_empty_folder(path)]
        if not (self.narrows_agent and (access := replace(self, hidden=hidden)._access())):
            # A session remembers our profile, and newer Codex refuses it unless told what to use.
            must_choose = resumes and not chooses_sandbox(flags)
            chosen = [*flags, self.sandbox.flag] if must_choose else list(flags)
            if self.sandbox.is_fixed and self.sandbox.network:  # which a person may have approved
                chosen.append(setting_flag("sandbox_workspace_write.network_access", True))
            return chosen
        profile = profile_flag(self.sandbox, access, network=self.sandbox.network)
        return [*without(flags, "--sandbox"), profile, setting_flag("default_permissions", PROFILE)]

    def wrap(
        self,
        command: str,
        folder: Path,
        *,
        network: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        """Return a shell command that runs `command` confined, able to write in `folder`.

        It runs in the caller's current folder, and words that are appended become its `"$@"`.
        `network` lets it fetch packages. `variables` are set inside the sandbox only, so they may
        name the agent's folders, which the environment of the returned command must not.
        """
        inside = dict(variables or {})
        if not self.confines_commands:
            return shlex.join([*_in_shell(command, inside), "sh"])
        caches.prepare_cache(self.cache)
        inside |= caches.cache_variables(self.cache, fetches=network)
        if network and sys.platform != "win32":
            command = caches.sharing_cargo_settings(os.environ) + command
        elif not self.sandbox.network:
            inside["UV_NO_SYNC"] = "1"  # or `uv run` would fetch a build backend
        if box := self._box(folder, network):
            described = json.dumps(box._replace(variables=inside))
            return shlex.join(helper_command(bubblewrap.__name__, described, command))
        words = self._codex_sandbox(folder, network)
        if sys.platform == "win32":
            settings = (f'set "{name}={value}"' for name, value in inside.items())
            return subprocess.list2cmdline([*words, "cmd", "/c", "&& ".join([*settings, command])])
        return shlex.join([*words, *_in_shell(command, inside), "sh"])

    async def run(
        self,
        command: str,
        folder: Path,
        environment: Mapping[str, str],
        timeout: float,
        *,
        network: bool = False,
    ) -> tuple[int | None, str]:
        """Run a command in `folder`. Return its exit code (None on a timeout) and last output."""
        from hi_codex.process.shell import run_command

        if self.confines_commands:
            environment, inside = split_environment(environment, folder)
            command = self.wrap(command, folder, network=network, variables=inside)
        return await run_command(command, folder, environment, timeout)

    def require_sandbox(self, folder: Path, *, runs_commands: bool = True) -> None:
        """Refuse if no sandbox can start. Codex's slower one is tried only if `runs_commands`."""
        if not self.confines_commands:
            return
        problem = ""
        if box := self._box(folder, network=False):
            bare = bubblewrap.Box(box.program, sockets=True)
            _, problem = bubblewrap.run(box if runs_commands else bare, ":", env=own_environment())
        elif runs_commands:
            problem = _problem_of(self.wrap("exit 0", folder), folder)
        if problem:
            raise HiCodexError(
                f"No sandbox can start on this machine: {problem}\nOn Linux, install bubblewrap "
                "and allow it user namespaces. If the machine is itself a sandbox, use "
                f"`-s {FULL_ACCESS}`. To run only the checks with all of your rights, {OPENING}."
            )

    def _access(self) -> dict[str, str]:
        paths = {"write": self.unmovable, "read": self.read_only, "none": self.hidden}
        return {str(path): access for access in paths for path in paths[access]}

    def _box(self, folder: Path, network: bool) -> bubblewrap.Box | None:
        """Describe the sandbox to bubblewrap, unless only Codex can make it."""
        sandbox = self.sandbox
        if sandbox.profile or not (program := find_bubblewrap(self.codex)):
            return None
        folder, temporary = real_path(folder), [*map(real_path, sandbox.temporary)]
        roots = [folder, *_unredirected(sandbox.added, [folder, *temporary])]
        reserved = [root / name for root in roots for name in PROTECTED_NAMES]
        writable = [*temporary, *roots]
        writable += [at for at in self.unmovable if any(map(at.is_relative_to, writable))]
        return bubblewrap.Box(
            program,
            writable=[*map(str, (*writable, self.cache))],
            read_only=[*map(str, self.read_only)],
            reserved=[os.path.realpath(path) for path in reserved],
            hidden=[*map(str, self.hidden)],
            network=network or sandbox.network,
            sockets=sandbox.network,
            home=str(real_path(Path.home())) if caches.needs_scratch_home(folder) else "",
        )

    def _codex_sandbox(self, folder: Path, network: bool) -> list[str]:
        sandbox = self.sandbox
        added = _unredirected(sandbox.added, [folder, *sandbox.temporary])
        access = dict.fromkeys(map(str, (folder, self.cache, *added)), "write") | self._access()
        sandbox = replace(sandbox, mode=WORKSPACE_WRITE, added=())
        profile = profile_flag(sandbox, access, network=network or sandbox.network)
        return [*codex_command(self.codex), "sandbox", str(profile), "-P", PROFILE, "--"]


def confinement_of(saved: "SavedRun | SavedBatch", config: Config) -> Confinement:
    directory = Path(saved.directory)
    project = Path(saved.project_root if isinstance(saved, SavedRun) else saved.workspace)
    named = [Path(saved.config_file)] if saved.config_file else []
    files = [user_file(), *named, *(directory / name for name in PROJECT_FILES)]
    uncovered = saved.read_only if isinstance(saved, SavedRun) else []
    workspace = Path(saved.workspace) if isinstance(saved, SavedRun) else saved.branch.workspace
    settings = Settings(directory, config, {"codexBin": "the settings"})
    codex = find_codex(settings)
    sandbox = sandbox_of(saved.flags, Path(saved.workspace))
    if isinstance(saved, SavedRun) and saved.has_network_approval:
        sandbox = replace(sandbox, network=True)
    writable = sandbox.writable_folders(workspace)
    trusted = exposure.trusted_within(writable, Path(codex))
    return Confinement(
        sandbox,
        settings,
        codex,
        caches.cache_folder(project),
        config.confine_checks,
        hidden=[*map(real_path, (*_secret_folders(), *filter(holds_secrets, files)))],
        read_only=[*trusted, *filter(os.path.exists, map(Path, uncovered))],
        unmovable=exposure.folders_above(trusted, writable),
    )


def require_safe_start(saved: SavedRun, confinement: Confinement) -> list[str]:
    """Refuse a run whose agent could leave its sandbox. Return what the user should know."""
    workspace = real_path(Path(saved.workspace))
    writable = confinement.sandbox.writable_folders(workspace)
    if refusal := next(exposure.refusals(real_path(Path(saved.project_root)), writable), None):
        raise HiCodexError(refusal)
    trusted = exposure.trusted_within(writable, Path(confinement.codex))
    kept = [str(path.relative_to(workspace)) for path in trusted if workspace in path.parents]
    if not (kept and confinement.narrows_agent):
        return []
    return [
        f"Your own commands run what is in {some_paths(kept)}, so the agent cannot change it. "
        "To let it, add --worktree, or name the folder with `-- --add-dir`."
    ]


def probe_sandbox(saved: SavedRun, confinement: Confinement) -> None:
    """Refuse a run whose sandbox cannot start. This mostly waits for another process."""
    has_commands = saved.checks or (saved.worktree and confinement.settings.config.worktree.setup)
    confinement.require_sandbox(real_path(Path(saved.workspace)), runs_commands=bool(has_commands))


def protected_paths(saved: SavedRun, sandbox: Sandbox) -> list[Path]:
    folders = (Path(saved.workspace), *sandbox.added)
    return [real_path(folder) / name for folder in folders for name in PROTECTED_NAMES]


def missing_protected(saved: SavedRun, sandbox: Sandbox) -> list[Path]:
    """List the protected folders that are not the user's, for which empty ones may be left."""
    paths = protected_paths(saved, sandbox)
    return [path for path in paths if not os.path.lexists(path) or is_placeholder(path)]


def can_keep_read_only(saved: SavedRun, config: Config) -> bool:
    """Return whether `saved.read_only` binds the agent, and the checks if there are any."""
    confinement = confinement_of(saved, config)
    return confinement.narrows_agent and (confinement.confines_commands or not saved.checks)


def _secret_folders() -> list[Path]:
    """Return our folders that hold secrets. They are made now, to hide what is put there later."""
    folders = [server_dir(), state_dir() / "fingerprints"]
    with contextlib.suppress(OSError):
        for folder in (state_dir(), *folders):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return [*filter(Path.is_dir, folders)]


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _unredirected(added: Sequence[Path], writable: Sequence[Path]) -> Iterator[Path]:
    """Yield where the added folders are, except those reached by a link that the agent can make."""
    agents = [*writable, *map(real_path, added)]
    for folder in filter(Path.is_dir, added):
        links = (real_path(at.parent) for at in (folder, *folder.parents) if at.is_symlink())
        if not any(place.is_relative_to(root) for place in links for root in agents):
            yield real_path(folder)


def _in_shell(command: str, variables: Mapping[str, str]) -> list[str]:
    return [
        "env",
        *(f"{name}={value}" for name, value in variables.items()),
        "/bin/sh",
        "-c",
        command,
    ]


def _problem_of(command: str, folder: Path) -> str:
    try:
        ended = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=own_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = ended.stderr.decode(errors="replace").strip()
    return (said or f"exit code {ended.returncode}") if ended.returncode else ""
