"""How far failed writes have degraded the report. Errors and successes are counted apart."""

import contextlib
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Literal

import msgspec
import platformdirs

from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import DamagedFileError, read_json, write_json

Track = Literal["errors", "successes"]
TRACKS: tuple[Track, ...] = ("errors", "successes")

_SUCCESSES_A_LEVEL = 2


class HealthLevel(IntEnum):
    FULL = 1
    UNSAVED = 2
    NO_ERRORS = 3
    FACTS = 4
    ONE_LINE = 5


class TrackHealth(msgspec.Struct):
    level: HealthLevel = HealthLevel.FULL
    streak: int = 0

    def after(self, *, failed: bool) -> "TrackHealth":
        if failed:
            return TrackHealth(HealthLevel(min(self.level + 1, HealthLevel.ONE_LINE)))
        if self.level == HealthLevel.FULL or self.streak + 1 == _SUCCESSES_A_LEVEL:
            return TrackHealth(HealthLevel(max(self.level - 1, HealthLevel.FULL)))
        return TrackHealth(self.level, self.streak + 1)


class Health(msgspec.Struct):
    format: int = FORMAT
    errors: TrackHealth = msgspec.field(default_factory=TrackHealth)
    successes: TrackHealth = msgspec.field(default_factory=TrackHealth)

    @property
    def level(self) -> HealthLevel:
        """Return the level. The last two levels need both tracks to fail."""
        return min(self.errors.level, max(self.successes.level, HealthLevel.NO_ERRORS))


class Faults(dict[Track, str]):
    """The reason for each track that failed."""

    @contextlib.contextmanager
    def of(self, *tracks: Track) -> Iterator[None]:
        try:
            yield
        except (OSError, HiCodexError) as error:
            for track in tracks:
                self.setdefault(track, str(error))


def health_file() -> Path:
    """Return the health file, which lies outside the folders whose failed writes it counts."""
    return platformdirs.user_cache_path("hi-codex", appauthor=False) / "memory-health.json"


def health_after(faults: Faults) -> Health:
    """Count one more report. If this file fails too, only that report's faults count."""
    before, newer_format = Health(), False
    try:
        with contextlib.suppress(OSError, DamagedFileError):
            before = read_json(health_file(), Health, remedy="")
    except HiCodexError:
        newer_format = True
    health = Health(
        errors=before.errors.after(failed="errors" in faults),
        successes=before.successes.after(failed="successes" in faults),
    )
    if health != before and not newer_format:
        with contextlib.suppress(OSError):
            write_json(health_file(), health, sync=False)
    return health
