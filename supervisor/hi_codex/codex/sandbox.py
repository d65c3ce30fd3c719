"""Codex's sandbox: what the flags and settings let the agent reach, and how to narrow that."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hi_codex.codex.flags import Flag, value_of
from hi_codex.codex.user_config import (
    Table,
    merged_tables,
    setting_flag,
    settings_in_force,
    would_be_read_only,
)
from hi_codex.paths import codex_home, path_from, real_path
from hi_codex.process.agent_folders import own_program

READ_ONLY, WORKSPACE_WRITE, FULL_ACCESS = "read-only", "workspace-write", "danger-full-access"
# These are read-only at the top of each writable folder.
PROTECTED_NAMES = (".git", ".codex", ".agents", ".aws")
PROFILE = "hi-codex"

_BYPASSES = {"--dangerously-bypass-approvals-and-sandbox", "--yolo"}
_BUILT_IN = {
    ":read-only": READ_ONLY,
    ":workspace": WORKSPACE_WRITE,
    ":danger-full-access": FULL_ACCESS,
    ":danger-no-sandbox": FULL_ACCESS,
}


@dataclass(frozen=True)
class Sandbox:
    """The agent's sandbox, as the user chose it."""

    mode: str
    network: bool = False
    added: tuple[Path, ...] = ()  # the writable folders besides the workspace and the temporary
    temporary: tuple[Path, ...] = ()
    profile: str | None = None  # the user's own permission profile, which then decides the rest
    is_fixed: bool = False  # a flag chooses it that would override any profile
    built_in: str | None = None  # the profile of Codex's own that chooses it, such as `:workspace`

    @property
    def flag(self) -> Flag:
        """Return a flag that chooses this sandbox."""
        name = self.profile or self.built_in
        return setting_flag("default_permissions", name) if name else Flag("--sandbox", self.mode)

    def writable_folders(self, workspace: Path) -> list[Path]:
        """List where this sandbox lets the agent write. It is empty if there is no sandbox."""
        folders = (workspace, *self.added, *self.temporary) if self.mode == WORKSPACE_WRITE else ()
        return [*map(real_path, folders)]


def sandbox_of(flags: Sequence[Flag], workspace: Path) -> Sandbox:
    names = {flag.name for flag in flags}
    if names & _BYPASSES:
        return Sandbox(FULL_ACCESS, network=True)
    layers = settings_in_force(flags, workspace)
    is_fixed = bool(names & {"--approve-for-me", "--full-auto"})
    chosen = WORKSPACE_WRITE if is_fixed else value_of(flags, "--sandbox") or _configured(layers)
    if not chosen:
        chosen = READ_ONLY if would_be_read_only(flags, workspace) else WORKSPACE_WRITE
    added = [Path(flag.value) for flag in flags if flag.name == "--add-dir" and flag.value]
    mode, built_in = _BUILT_IN.get(chosen, chosen), chosen if chosen in _BUILT_IN else None
    if mode in (READ_ONLY, FULL_ACCESS):
        return Sandbox(mode, mode == FULL_ACCESS, temporary=_temporary({}), built_in=built_in)
    if mode != WORKSPACE_WRITE:
        return Sandbox(WORKSPACE_WRITE, added=tuple(added), profile=chosen)
    options = merged_tables(layers).get("sandbox_workspace_write")
    options = options if isinstance(options, dict) and not built_in else {}
    roots = options.get("writable_roots")
    added += [path_from(codex_home(), str(root)) for root in roots if root] if roots else []
    network = options.get("network_access") is True
    return Sandbox(mode, network, tuple(added), _temporary(options), None, is_fixed, built_in)


def _configured(layers: Sequence[Table]) -> str | None:
    keys = ("default_permissions", "sandbox_mode")
    return next((str(layer[key]) for layer in layers[::-1] for key in keys if key in layer), None)


def _temporary(options: Table) -> tuple[Path, ...]:
    folders = {"exclude_slash_tmp": "/tmp", "exclude_tmpdir_env_var": os.environ.get("TMPDIR")}
    kept = (Path(folder) for key, folder in folders.items() if folder and not options.get(key))
    return tuple(filter(Path.is_absolute, kept))


def profile_flag(sandbox: Sandbox, access: dict[str, str], *, network: bool) -> Flag:
    """Define the profile that is the sandbox with `access` to some paths: read, write or none."""
    if sandbox.profile:
        opened = {"network": {"enabled": True}} if network else {}
        table = {"extends": sandbox.profile, "filesystem": access, **opened}
        return setting_flag(f"permissions.{PROFILE}", table)
    # It is spelled out, because an older Codex cannot extend a built-in profile.
    paths: dict[str, object] = {":root": "read"}
    if sandbox.mode == WORKSPACE_WRITE:
        paths[":project_roots"] = {".": "write"}
        paths |= dict.fromkeys(map(str, (*sandbox.temporary, *sandbox.added)), "write")
    table = {"filesystem": paths | access, "network": {"enabled": network}}
    return setting_flag(f"permissions.{PROFILE}", table)


def find_bubblewrap(codex: str) -> str | None:
    """Find the bubblewrap that Codex would use: the system's, or else its own."""
    if sys.platform != "linux":
        return None
    return own_program("bwrap") or next(map(str, _bundled_bubblewraps(codex)), None)


def _bundled_bubblewraps(codex: str) -> Iterator[Path]:
    folder = Path(codex).resolve().parent
    vendored = "codex-linux-*/vendor/*/codex-resources/bwrap"  # npm nests or hoists this package
    yield from folder.glob("codex-resources/bwrap")
    yield from folder.parent.glob("codex-resources/bwrap")
    yield from folder.parent.glob(f"node_modules/@openai/{vendored}")
    if folder.parent.parent.name == "@openai":
        yield from folder.parent.parent.glob(vendored)
    with contextlib.suppress(ImportError):
        from codex_cli_bin import bundled_codex_path

        yield from Path(bundled_codex_path()).parent.parent.glob("codex-resources/bwrap")
