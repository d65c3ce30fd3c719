"""Getting a run ready for its supervisor: a new one, an earlier one, or any session of Codex's."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.channels import masker
from hi_codex.ci import in_ci
from hi_codex.codex.events import CodexEvent
from hi_codex.codex.flags import SANDBOXES, Flag, merged, parse_flags, value_of, without
from hi_codex.codex.program import child_environment, find_codex
from hi_codex.codex.user_config import chosen_model, is_on_plan, would_be_read_only
from hi_codex.codex.writable import distrust_writable
from hi_codex.config.document import values_in
from hi_codex.config.load import KEYS, Settings, load_settings
from hi_codex.config.trust import has_project_file
from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.handoff.settings import handoff_settings
from hi_codex.paths import codex_home, repository_root
from hi_codex.process.placeholders import remove_if_unused
from hi_codex.records.folder import RunFolder
from hi_codex.records.pull_request import Publication
from hi_codex.records.run_record import RunBranch, RunRecord
from hi_codex.records.saved_run import SavedRun, kept_variables
from hi_codex.records.store import new_id, run_store
from hi_codex.run.checks.confinement import (
    confinement_of,
    missing_protected,
    probe_sandbox,
    require_safe_start,
)
from hi_codex.run.events import (
    CheckedFirst,
    FlagsAdded,
    PublicationPermitted,
    Reopened,
    SessionJoined,
    SlotTaken,
)
from hi_codex.run.launch.opened import Opened
from hi_codex.run.state import RunState
from hi_codex.text import inert
from hi_codex.workspace.worktrees import Worktree

_KEY_NAME = re.compile(r"[A-Za-z0-9_]*(API_KEY|ACCESS_KEY|_TOKEN)")
_OUTSIDE_GIT = {"--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "--yolo"}


def require_trust(load: Callable[[], Settings]) -> Settings:
    settings = load()
    settings.require_trust()
    return settings


@dataclass
class Request:
    """What the caller chose. On a resume it overrides what the run already has."""

    origin: Path = field(default_factory=Path.cwd)
    flags: Sequence[Flag] = ()
    options: dict[str, Any] = field(default_factory=dict)  # settings, by dotted key
    config_file: Path | None = None
    vet: Callable[[Callable[[], Settings]], Settings] = require_trust  # may ask the user
    taken_over_goal: str = ""  # that of the handoff from which a new run starts
    batch: str | None = None
    issue: int | None = None
    start: str | None = None  # the branch that a worktree begins at and lands in; by default HEAD

    def settings(self, workspace: str | None = None) -> Settings:
        """Load the settings. With `-C`, that folder's project file is used if it has one."""
        directory, options = self.origin, dict(self.options)
        if chosen := workspace or value_of(self.flags, "--cd"):
            options["workspaceRoot"] = chosen
            if workspace or has_project_file(Path(chosen)):
                directory = Path(chosen)
        return self.vet(lambda: load_settings(directory, file=self.config_file, flags=options))


def open_new(request: Request, *, awaits_probe: bool = True) -> Opened:
    """Open a new run. Unless it `awaits_probe`, the caller must wait for `sandbox_probe`."""
    settings = request.settings()
    run_id, worktree, warnings = new_id(), None, list[str]()
    with _claiming(run_id, new=True) as claim:
        if settings.config.worktree.enabled:
            from hi_codex.run.launch.worktree import make_worktree

            worktree, warnings = make_worktree(settings.workspace, run_id, request.start, claim)
        saved = _new_run(run_id, request, settings, worktree)
        opened = _ready(state_of(saved, settings), settings, claim, awaits_probe=awaits_probe)
        opened.warnings += warnings
        return opened


def open_earlier(run_id: str, request: Request) -> Opened:
    from hi_codex.run.launch.history import catch_up

    run_store.load(run_id)  # an unknown id is refused before a lock file is made for it
    with _claiming(run_id) as claim:
        saved = run_store.load(run_id)
        if Path(saved.codex_home) != codex_home():
            remedy = f"set CODEX_HOME={saved.codex_home}"
            raise HiCodexError(f"Run {run_id} needs its sessions: {remedy}")
        if saved.worktree and not saved.worktree.exists:
            raise HiCodexError(f"The worktree of run {run_id} is gone. Start a new run.")
        _require_directory(Path(saved.workspace))
        # The library's options are nested like a file's, and the command line's are dotted.
        options = values_in(saved.options, KEYS, "options", []) | request.options
        file = str(request.config_file.absolute()) if request.config_file else saved.config_file
        wanted = msgspec.structs.replace(saved, options=options, config_file=file)
        settings = request.vet(lambda: settings_of(wanted, named=bool(request.config_file)))
        state = state_of(saved, settings)
        FlagsAdded(without(request.flags, "--cd")).apply(state)
        Reopened(options, file, _checks(settings), "until" in request.options).apply(state)
        opened = _ready(state, settings, claim, catch_up(state))
        if missing := ", ".join(saved.missing_keys(os.environ)):
            opened.warnings.append(
                f"The run began with these keys, which are not set now: {missing}"
            )
        return opened


def open_session(session_id: str, request: Request) -> Opened:
    """Open the run that owns the session, or a new one with its folder, model and sandbox."""
    session_id = session_id.lower()
    with run_store.adoption_lock():
        if (run_id := run_store.run_of_session(session_id)) is None:
            return _adopt(session_id, request)
    return open_earlier(run_id, request)


def add_flags(opened: Opened, flags: list[Flag]) -> None:
    FlagsAdded(flags).apply(opened.state)


def permit_publication(opened: Opened, publication: Publication, goal: str = "") -> None:
    """Let the run push. With a `goal`, it starts by publishing the work that it was given."""
    PublicationPermitted(publication, goal).apply(opened.state)


def skip_first_check(opened: Opened) -> None:
    """Note that the checks are known to pass on the files that the run starts from."""
    CheckedFirst(passed=True).apply(opened.state)


def settings_of(saved: SavedRun, *, named: bool = False) -> Settings:
    return load_settings(
        Path(saved.directory),
        file=Path(saved.config_file) if saved.config_file else None,
        named_by_user=named,
        flags=saved.options | {"workspaceRoot": saved.project_root},
    )


def _adopt(session_id: str, request: Request) -> Opened:
    from hi_codex.codex.sessions import identify, provider_flags, require_rollout
    from hi_codex.run.launch.history import catch_up

    rollout = require_rollout(session_id)
    if (identity := identify(rollout)) is None:
        raise HiCodexError(f"{rollout} cannot be read as a session. Check its permissions.")
    workspace = value_of(request.flags, "--cd") or identity.cwd
    _require_directory(Path(workspace))
    settings = request.settings(workspace)
    state = state_of(_new_run(new_id(), request, settings), settings)
    saved, inherited = state.saved, provider_flags(rollout)
    SessionJoined(session_id).apply(state)
    history = catch_up(state)
    if saved.record.model:
        inherited.append(Flag("--model", saved.record.model))
    if saved.record.sandbox in SANDBOXES:
        inherited.append(Flag("--sandbox", saved.record.sandbox))
    if repository_root(settings.workspace) is None:  # it has already worked there
        inherited.append(Flag("--skip-git-repo-check"))
    FlagsAdded([*inherited, *without(request.flags, "--cd")]).apply(state)
    with _claiming(saved.id, new=True) as claim:
        opened = _ready(state, settings, claim, history)
        run_store.save(saved)
        run_store.own_session(session_id, saved.id)
        return opened


def _flags(request: Request, settings: Settings) -> list[Flag]:
    configured = parse_flags(settings.config.codex_args, settings.directory)
    if value_of(configured, "--cd"):
        source = settings.sources["codexArgs"]
        raise HiCodexError(f'{source}: "codexArgs" cannot hold -C. Set "workspaceRoot" instead.')
    return merged(configured, without(request.flags, "--cd"))


def _new_run(
    run_id: str, request: Request, settings: Settings, worktree: Worktree | None = None
) -> SavedRun:
    project, environment = str(settings.workspace), child_environment()
    workspace = str(worktree.workspace) if worktree else project
    branch = RunBranch(workspace, worktree.branch, worktree.target) if worktree else None
    flags = _flags(request, settings)
    return SavedRun(
        record=RunRecord(
            id=run_id,
            cwd=project,
            worktree=branch,
            batch=request.batch,
            issue=request.issue,
            on_plan=is_on_plan(flags),
        ),
        project=project if worktree else None,
        worktree=worktree,
        environment=kept_variables(environment),
        key_names=sorted(filter(_KEY_NAME.fullmatch, environment)),
        goal=request.taken_over_goal,
        relayed=bool(request.taken_over_goal),
        has_earlier_work=bool(request.taken_over_goal),
        origin=str(request.origin.resolve()),
        directory=str(settings.directory),
        workspace=workspace,
        folder=str(settings.miruns / run_id),
        codex_home=str(codex_home()),
        config_file=str(request.config_file.absolute()) if request.config_file else None,
        options=dict(request.options),
        flags=flags,
        sandbox_unchosen=would_be_read_only(flags, Path(workspace)),
        checks=_checks(settings),
    )


def state_of(saved: SavedRun, settings: Settings) -> RunState:
    mask, handoff = masker(settings), handoff_settings(settings)
    return RunState(
        saved,
        settings.config,
        handoff,
        # Colour codes are removed first, because one inside a secret would hide it from the masker.
        # The result is cached, because the same command is masked up to four times in a row.
        functools.lru_cache(maxsize=2)(lambda text: mask(inert(text))),
        in_ci(),
        chosen_model(saved.flags, Path(saved.workspace)),
    )


def _checks(settings: Settings) -> list[str]:
    until = settings.config.until
    return [until] if isinstance(until, str) else list(until)


@contextlib.contextmanager
def _claiming(run_id: str, *, new: bool = False) -> Iterator[contextlib.ExitStack]:
    """Claim the run. The claim is kept after the block, and released if the block fails."""
    claim = contextlib.ExitStack()
    if new:
        claim.callback(run_store.discard_if_unused, run_id)
    claim.enter_context(run_store.claim(run_id))
    try:
        yield claim
    except BaseException:
        claim.close()
        raise


def _ready(
    state: RunState,
    settings: Settings,
    claim: contextlib.ExitStack,
    history: Sequence[CodexEvent] = (),
    *,
    awaits_probe: bool = True,
) -> Opened:
    saved, workspace = state.saved, Path(state.saved.workspace)
    _require_directory(workspace)
    distrust_writable(settings, saved.flags)
    try:
        msgspec.json.encode(saved)
    except UnicodeEncodeError as error:
        raise HiCodexError(f"{error.object!r} is not UTF-8 text. Rename or retype it.") from None
    codex, config = find_codex(settings), settings.config
    if (config.protect or config.review) and not config.checkpoints:
        raise HiCodexError('--protect and --review need checkpoints. Set "checkpoints" to true.')
    if saved.worktree:
        from hi_codex.run.launch.worktree import prepare_environment, take_slot

        distrust_workspace(Path(saved.worktree.root))
        prepare_environment(saved, config)
        SlotTaken(take_slot(saved, claim)).apply(state)
    if not repository_root(workspace) and not any(
        flag.name in _OUTSIDE_GIT for flag in saved.flags
    ):
        raise HiCodexError(
            f"{workspace} is not in a git repository, where Codex refuses to work. "
            "Run `git init` there, or add `-- --skip-git-repo-check`."
        )
    confinement = confinement_of(saved, config)
    warnings = require_safe_start(saved, confinement)
    for placeholder in missing_protected(saved, confinement.sandbox):
        claim.callback(remove_if_unused, placeholder)
    probe = claim.enter_context(ThreadPoolExecutor(1)).submit(probe_sandbox, saved, confinement)
    if awaits_probe:
        probe.result()
    folder = RunFolder.of(saved)
    try:
        if not folder.create():
            folder.write_record(saved.record)
    except OSError as error:
        raise HiCodexError(
            f"Cannot record the run in {folder.path.parent}: {error.strerror}. Make it a folder "
            'that you can write to, or set "mirunsDir".'
        ) from None
    claim.callback(folder.discard_if_empty)
    return Opened(state, settings, codex, claim, probe, history, warnings)


def _require_directory(workspace: Path) -> None:
    if not workspace.is_dir():
        raise HiCodexError(f"The workspace {workspace} is not a directory. Restore or correct it.")
