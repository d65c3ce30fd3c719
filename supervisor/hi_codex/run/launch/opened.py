"""What the launch hands to the supervisor."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import Future

import msgspec

from hi_codex.codex.events import CodexEvent
from hi_codex.config.load import Settings
from hi_codex.process.keeper_process import KeeperProcess
from hi_codex.run.state import RunState
from hi_codex.workspace.checkpoints.store import Checkpoint


class Opened(msgspec.Struct):
    """A run that this process has claimed, until `claim` is closed."""

    state: RunState
    settings: Settings
    codex: str
    claim: contextlib.ExitStack
    sandbox_probe: Future[None]  # it raises if no sandbox can start
    history: Sequence[CodexEvent] = ()
    warnings: list[str] = []
    keeper: KeeperProcess | None = None  # this and the next are set by `start_early`
    first_checkpoint: Future[Checkpoint] | None = None
