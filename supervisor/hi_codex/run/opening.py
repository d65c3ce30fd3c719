"""Getting a run ready for its supervisor: a new one, an earlier one, or any session of Codex's."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.codex import events
from hi_codex.codex.flags import (
    SANDBOXES,
    Flag,
    chooses_model,
    merged,
    parse_flags,
    value_of,
    without,
)
from hi_codex.codex.program import find_codex
from hi_codex.codex.sessions import identify, provider_flags, require_rollout
from hi_codex.config.handoff import Handoff
from hi_codex.config.load import Settings, load_settings
from hi_codex.config.trust import PROJECT_FILES
from hi_codex.errors import HiCodexError
from hi_codex.handoff.settings import handoff_settings
from hi_codex.paths import codex_home
from hi_codex.run import store
from hi_codex.run.folder import RunFolder, mark_orphaned
from hi_codex.run.history import import_history
from hi_codex.run.plan import Plan, Session
from hi_codex.run.record import RunRecord, new_run_id
from hi_codex.run.tail import RolloutTail
from hi_codex.run.verdict import why_unfinished
from hi_codex.workspace.git import repository_root

_OUTSIDE_GIT = {"--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "--yolo"}


def require_trust(load: Callable[[], Settings]) -> Settings:
    settings = load()
    settings.require_trust()
    return settings


@dataclass
class Request:
    """What the caller chose. On a resume it is laid over what the run already has."""

    origin: Path = field(default_factory=Path.cwd)
    flags: Sequence[Flag] = ()
    options: dict[str, Any] = field(default_factory=dict)  # settings, by dotted key
    config_file: Path | None = None
    vet: Callable[[Callable[[], Settings]], Settings] = require_trust  # may ask the user

    def settings(self, workspace: str | None = None) -> Settings:
        """`-C` sets the workspace, and the project's file is the one there if it has one."""
        directory, options = self.origin, dict(self.options)
        if chosen := workspace or value_of(self.flags, "--cd"):
            options["workspaceRoot"] = chosen
            if workspace or any((Path(chosen) / name).exists() for name in PROJECT_FILES):
                directory = Path(chosen)
        return self.vet(lambda: load_settings(directory, file=self.config_file, flags=options))


@dataclass
class Opened:
    """A run that this process has claimed, until `claim` is closed."""

    plan: Plan
    settings: Settings
    handoff: Handoff
    codex: str
    claim: contextlib.ExitStack
    history: Sequence[events.CodexEvent] = ()


def open_new(request: Request) -> Opened:
    settings = request.settings()
    plan = _new_plan(request, settings)
    with _claiming(plan.id, new=True) as claim:
        return _ready(plan, settings, claim)


def open_earlier(run_id: str, request: Request) -> Opened:
    store.load_plan(run_id)  # an unknown id is refused before a lock file is made for it
    with _claiming(run_id) as claim:
        plan = store.load_plan(run_id)
        if Path(plan.codex_home) != codex_home():
            raise HiCodexError(f"Run {run_id} needs its sessions: set CODEX_HOME={plan.codex_home}")
        plan.options |= request.options
        plan.flags = merged(plan.flags, without(request.flags, "--cd"))
        if chooses_model(request.flags):
            plan.model = None
        if request.config_file:
            plan.config_file = str(request.config_file.absolute())
        _require_directory(Path(plan.workspace))
        settings = request.vet(lambda: settings_of(plan, named=bool(request.config_file)))
        checks = _checks(settings)
        if "until" in request.options:
            plan.checks, plan.unverified = checks, bool(plan.goal)
        elif checks and checks != plan.checks:  # never to none: dropping a key needs no trust
            plan.checks, plan.record.verified = checks, False
        return _ready(plan, settings, claim, _catch_up(plan, settings))


def open_session(session_id: str, request: Request) -> Opened:
    """The run that owns the session, or a new one in its directory, model and sandbox."""
    session_id = session_id.lower()
    with store.adoption_lock():
        if (run_id := store.run_of_session(session_id)) is None:
            return _adopt(session_id, request)
    return open_earlier(run_id, request)


def find_run(part: str | None, request: Request) -> str:
    workspace = replace(request, vet=lambda load: load()).settings().workspace
    return store.choose(part, store.workspace_ids(workspace), workspace)


def settings_of(plan: Plan, *, named: bool = False) -> Settings:
    return load_settings(
        Path(plan.directory),
        file=Path(plan.config_file) if plan.config_file else None,
        named_by_user=named,
        flags=plan.options | {"workspaceRoot": plan.workspace},
    )


def _adopt(session_id: str, request: Request) -> Opened:
    rollout = require_rollout(session_id)
    if (identity := identify(rollout)) is None:
        raise HiCodexError(f"{rollout} cannot be read as a session. Check its permissions.")
    workspace = value_of(request.flags, "--cd") or identity.cwd
    _require_directory(Path(workspace))
    settings = request.settings(workspace)
    plan = _new_plan(request, settings)
    plan.session = Session(session_id)
    plan.record.session_id, plan.record.sessions = session_id, [session_id]
    history = import_history(plan, settings.config.codex_history)
    inherited = provider_flags(rollout)
    if plan.record.model:
        inherited.append(Flag("--model", plan.record.model))
    if plan.record.sandbox in SANDBOXES:
        inherited.append(Flag("--sandbox", plan.record.sandbox))
    if repository_root(settings.workspace) is None:  # it has already worked there
        inherited.append(Flag("--skip-git-repo-check"))
    plan.flags = merged(plan.flags, inherited, without(request.flags, "--cd"))
    with _claiming(plan.id, new=True) as claim:
        opened = _ready(plan, settings, claim, history)
        store.save_plan(plan)
        store.own_session(session_id, plan.id)
        return opened


def _new_plan(request: Request, settings: Settings) -> Plan:
    configured = parse_flags(settings.config.codex_args, settings.directory)
    if value_of(configured, "--cd"):
        source = settings.sources["codexArgs"]
        raise HiCodexError(f'{source}: "codexArgs" cannot hold -C. Set "workspaceRoot" instead.')
    run_id = new_run_id()
    return Plan(
        record=RunRecord(id=run_id, cwd=str(settings.workspace)),
        origin=str(request.origin.resolve()),
        directory=str(settings.directory),
        workspace=str(settings.workspace),
        folder=str(settings.miruns / run_id),
        codex_home=str(codex_home()),
        config_file=str(request.config_file.absolute()) if request.config_file else None,
        options=dict(request.options),
        flags=merged(configured, without(request.flags, "--cd")),
        checks=_checks(settings),
    )


def _checks(settings: Settings) -> list[str]:
    until = settings.config.until
    return [until] if isinstance(until, str) else list(until)


@contextlib.contextmanager
def _claiming(run_id: str, *, new: bool = False) -> Iterator[contextlib.ExitStack]:
    """The claim outlives this block, unless the block fails."""
    claim = contextlib.ExitStack()
    if new:
        claim.callback(store.discard_if_unused, run_id)
    claim.enter_context(store.claim(run_id))
    try:
        yield claim
    except BaseException:
        claim.close()
        raise


def _ready(
    plan: Plan,
    settings: Settings,
    claim: contextlib.ExitStack,
    history: Sequence[events.CodexEvent] = (),
) -> Opened:
    workspace = Path(plan.workspace)
    _require_directory(workspace)
    try:
        msgspec.json.encode(plan)
    except UnicodeEncodeError as error:
        raise HiCodexError(f"{error.object!r} is not UTF-8 text. Rename or retype it.") from None
    codex, handoff = find_codex(settings), handoff_settings(settings)
    if not repository_root(workspace) and not any(flag.name in _OUTSIDE_GIT for flag in plan.flags):
        raise HiCodexError(
            f"{workspace} is not in a git repository, so Codex's changes could not be undone. "
            "Run `git init` there, or add `-- --skip-git-repo-check`."
        )
    folder = RunFolder.of(plan)
    try:
        if not folder.create():
            folder.write_record(plan.record)
    except OSError as error:
        raise HiCodexError(
            f"Cannot record the run in {folder.path.parent}: {error.strerror}. Make it a folder "
            'that you can write to, or set "mirunsDir".'
        ) from None
    claim.callback(folder.discard_if_empty)
    return Opened(plan, settings, handoff, codex, claim, history)


def _require_directory(workspace: Path) -> None:
    if not workspace.is_dir():
        raise HiCodexError(f"The workspace {workspace} is not a directory. Restore or correct it.")


def _catch_up(plan: Plan, settings: Settings) -> list[events.CodexEvent]:
    """What the rollout has gained is this run's if its supervisor died, and else someone else's."""
    died = not plan.record.ended
    mark_orphaned(plan.record)
    if not died:
        return import_history(plan, settings.config.codex_history) if plan.session else []
    if plan.session:
        (tail := RolloutTail(plan, plan.session)).read(lambda _: None, last=True)
        if plan.turn and plan.turn.delivered and plan.turn.evidence.completed:
            tail.finish_evidence()
            if not why_unfinished(plan.turn.evidence):
                plan.complete_turn()
    plan.unverified |= not plan.unfinished  # so that the run still gets its proper end
    return []
