"""The settings, store and session that a report or a subcommand of `summarize` works with."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hi_codex.codex.flags import Flag
from hi_codex.codex.side_call import SideCall, side_call_about
from hi_codex.config.load import Settings
from hi_codex.masking.masker import Mask
from hi_codex.memory.hosts import CODEX, LessonHost
from hi_codex.memory.store import Store, path_as_code
from hi_codex.paths import repository_root
from hi_codex.recap.language import ENGLISH, Language
from hi_codex.recap.markdown import code


@dataclass
class MemoryContext:
    settings: Settings
    mask: Mask
    host: LessonHost = CODEX
    tr: Language = ENGLISH
    command: Sequence[str] = ("summarize",)  # as the user types it, for the lines we suggest
    # The session, by one of these three. With none, it is the workspace's latest.
    session: str | None = None
    file: Path | None = None
    notes: str | None = None
    flags: Sequence[Flag] = ()  # of the run that the session belongs to
    no_model: bool = False
    store: Store = field(default_factory=Store)
    now: float = field(default_factory=time.time)

    @property
    def project(self) -> str:
        return project_at(self.settings.workspace)

    def line(self, *words: str) -> str:
        return code(shlex.join([*self.command, *words]), 400)

    def side_call(self, rollout: Path | None, model: str = "") -> tuple[SideCall | None, str]:
        return side_call_about(
            self.settings, rollout, model, flags=self.flags, no_model=self.no_model
        )

    def set_aside_notes(self) -> list[str]:
        """Return a line for each file that has been set aside since the last call."""
        paths, self.store.set_aside[:] = list(self.store.set_aside), []
        said = "A damaged or edited file was set aside as {path}."
        return [self.tr(said, path=path_as_code(path)) for path in paths]


def project_at(directory: Path) -> str:
    real = directory.resolve()
    return str(repository_root(real) or real)
