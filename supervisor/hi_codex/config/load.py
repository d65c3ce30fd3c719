"""Settings from their five sources: defaults, the user's file, environment, project, flags."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.config import trust
from hi_codex.config.document import checked, nested, read_document, values_in
from hi_codex.config.keys import Key, keys_of
from hi_codex.config.schema import Config
from hi_codex.config.trust import PROJECT_FILES
from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.paths import config_dir, path_from, real_path

KEYS = keys_of(Config)
_SWITCHES = {"yes": "true", "on": "true", "no": "false", "off": "false"}


@dataclass
class Settings:
    """The configuration in force in one directory, and where it came from."""

    directory: Path
    config: Config = field(default_factory=Config)
    sources: dict[str, str] = field(default_factory=dict)  # of each key that is not a default
    warnings: list[str] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)  # from every source, overridden ones too
    project_file: Path | None = None
    guarded: dict[str, Any] = field(default_factory=dict)  # the project's values that need trust
    bounds: dict[str, Any] = field(default_factory=dict)  # the project's values that are bounds
    loosened: dict[str, Any] = field(default_factory=dict)  # bounds the agent may have loosened
    doubt: str | None = None  # why these lack trust; `config` then leaves them out

    @property
    def needing_trust(self) -> dict[str, Any]:
        return self.guarded | self.loosened

    @property
    def workspace(self) -> Path:
        return real_path(path_from(self.directory, self.config.workspace_root))

    @property
    def miruns(self) -> Path:
        return path_from(self.workspace, self.config.miruns_dir)

    def value(self, key: Key) -> Any:
        return attrgetter(key.attribute)(self.config)

    def require_trust(self) -> None:
        if self.doubt:
            here = self.directory == Path.cwd()
            trust_it = "hi-codex config trust" + (
                "" if here else f" -C {shlex.quote(str(self.directory))}"
            )
            names = ", ".join(self.needing_trust)
            if self.doubt == trust.DELETED:
                raise HiCodexError(
                    f"{self.project_file} set {names}, and {self.doubt}. Restore it, or run "
                    f"`{trust_it}` to go on without it."
                )
            verb = "decides" if self.loosened else "sets"
            raise HiCodexError(
                f"{self.project_file} {verb} {names}, and {self.doubt}. Read it, "
                f"then run `{trust_it}` or pass `--config {shlex.quote(str(self.project_file))}`."
            )

    def trust(self) -> None:
        """Approve the project's file as it is now. Load again to have its values."""
        if self.project_file:
            trust.approve(self.project_file, self.guarded)
        self.keep_bounds()

    def keep_bounds(self) -> None:
        file = None if self.doubt == trust.DELETED else self.project_file
        trust.keep_bounds(self.scope, file, self.bounds)

    @property
    def scope(self) -> Path:
        """Return the path that bounds are kept under. A folder's project files share one."""
        if self.project_file is None:
            return self.directory
        file = real_path(self.project_file.parent) / self.project_file.name
        own = (self.directory / name for name in PROJECT_FILES)
        return self.directory if any(file == real_path(at.parent) / at.name for at in own) else file


def user_file() -> Path:
    return config_dir() / "codex-agent.json"


def load_settings(
    directory: Path,
    *,
    file: Path | None = None,
    named_by_user: bool = True,
    flags: Mapping[str, Any] | None = None,
) -> Settings:
    """Load the settings. `file` replaces the project's, and is trusted if `named_by_user`."""
    settings = Settings(real_path(directory))
    if not settings.directory.is_dir():
        raise HiCodexError(f"{directory} is not a directory. Name the folder to work in.")
    distrust_workspace(settings.directory)
    values: dict[str, Any] = {}

    def apply(layer: Mapping[str, Any], source: str) -> None:
        values.update(layer)
        settings.sources.update(dict.fromkeys(layer, source))
        settings.secrets |= _secrets_in(layer)

    if user_file().exists():
        apply(_file_values(user_file(), settings), str(user_file()))
    environment = _environment_values()
    for name, value in environment.items():
        apply({name: value}, f"${KEYS[name].env}")
    options = values_in(flags or {}, KEYS, "options", settings.warnings)
    candidates = (settings.directory / name for name in PROJECT_FILES)
    found = file.absolute() if file else next(filter(os.path.lexists, candidates), None)
    project = _project_values(found, settings, values, options, bool(file) and named_by_user)
    settings.secrets |= _secrets_in(settings.guarded)
    settings.warnings += [
        f'{found}: "{name}" overrides a different value in ${KEYS[name].env}.'
        for name, value in project.items()
        if environment.get(name, value) != value
    ]
    apply(project, str(settings.project_file))
    apply(options, "options")
    settings.config = msgspec.convert(nested(values), Config)
    distrust_workspace(settings.workspace)
    return settings


def settings_after_work(directory: Path, since: float) -> Settings:
    """Load settings for a hook, which runs outside the sandbox and has nobody to ask.

    Plain Codex has worked in `directory` since `since`, and may have written the project's file.
    """
    trust.WorkSpan(directory, since).close()
    settings = load_settings(directory)
    if settings.sources.get("codexBin") == str(settings.project_file):
        # Another session, of which no span tells yet, could have named a program of its own.
        settings.config = msgspec.structs.replace(settings.config, codex_bin="codex")
    return settings


def holds_secrets(file: Path) -> bool:
    """Return whether a settings file gives a secret. One that cannot be read gives none."""
    try:
        return file.is_file() and bool(_secrets_in(_file_values(file, Settings(file.parent))))
    except (HiCodexError, OSError):
        return False


def _secrets_in(values: Mapping[str, Any]) -> set[str]:
    given = (value for name, value in values.items() if KEYS[name].secret and value)
    return {one for value in given for one in ([value] if isinstance(value, str) else value)}


def _file_values(file: Path, settings: Settings) -> dict[str, Any]:
    return values_in(read_document(file), KEYS, str(file), settings.warnings)


def _environment_values() -> dict[str, Any]:
    values = {}
    for key in KEYS.values():
        if text := os.environ.get(key.env, "").strip():
            if isinstance(key.default, bool):
                text = _SWITCHES.get(text.lower(), text.lower())
            values[key.name] = checked(key, text, f"${key.env}", from_text=True)
    return values


def _project_values(
    file: Path | None,
    settings: Settings,
    below: Mapping[str, Any],
    options: Mapping[str, Any],
    trusted: bool,
) -> dict[str, Any]:
    """Return the project file's values that are in force. It overrides those in `below`."""
    values = _file_values(file, settings) if file else {}
    root = {**below, **options}.get("workspaceRoot", ".")
    places = _places_outside(values, settings.directory, root)
    settings.project_file = file
    settings.bounds = {name: value for name, value in values.items() if KEYS[name].loosened_if}
    settings.guarded = {
        name: value
        for name, value in values.items()
        if value != KEYS[name].default and (KEYS[name].guard == "always" or name in places)
    }
    if trusted:
        settings.trust()
    last = trust.last_bounds(settings.scope)
    before = last.values if last else {}
    loosened = _loosened(before, settings.bounds, below)
    if loosened and (suspect := trust.doubt_of_bounds(settings.scope, file)):
        settings.project_file, settings.doubt = suspect
        settings.loosened = loosened
    elif file:
        # A link can be turned outwards without a change to the file that names it.
        linked = any(
            place.is_relative_to(settings.directory)
            for name, place in places.items()
            if name in settings.guarded
        )
        settings.doubt = trust.doubt(file, settings.guarded, through_link=linked)
    if not settings.doubt:
        settings.keep_bounds()
        return values
    kept = {name: value for name, value in values.items() if name not in settings.needing_trust}
    return kept | {
        name: before[name] for name in settings.loosened if name in before and not KEYS[name].guard
    }


def _loosened(
    before: Mapping[str, Any], now: Mapping[str, Any], below: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the new value of each loosened bound. A dropped key falls back to `below`."""
    loosened = {}
    for name, key in KEYS.items():
        otherwise = below.get(name, key.default)
        if key.is_loosened(before.get(name, otherwise), new := now.get(name, otherwise)):
            loosened[name] = new
    return loosened


def _places_outside(
    values: Mapping[str, Any], directory: Path, workspace_root: str
) -> dict[str, Path]:
    """Return the path settings that lead outside both `directory` and the user's workspace."""
    own = real_path(path_from(directory, workspace_root))
    workspaces = (own, real_path(path_from(directory, values.get("workspaceRoot", workspace_root))))
    return {
        name: place
        for name, value in values.items()
        if KEYS[name].guard == "outside"
        for base in ((directory,) if name == "workspaceRoot" else workspaces)
        if not any(map(real_path(place := path_from(base, value)).is_relative_to, (directory, own)))
    }
