"""The log of hooks and workers, which have no terminal to report to."""

import contextlib
import os
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append
from hi_codex.integrate.features import Feature
from hi_codex.text import one_line
from hi_codex.times import local_time

MAX_BYTES = 128 * 1024  # then it becomes debug.log.1, in place of the one before


class DebugLog:
    def __init__(self, feature: Feature, mask: Callable[[str], str] = str) -> None:
        self.path = Path(feature.folder, "debug.log")
        self.mask = mask

    def note(self, text: str) -> None:
        line = f"{local_time(time.time())} [{os.getpid()}] {one_line(self.mask(text), 500)}"
        with contextlib.suppress(OSError), open_for_append(self.path) as file:
            file.write(f"{line}\n".encode(errors="replace"))
            if file.tell() > MAX_BYTES:
                file.close()  # Windows renames no open file
                self.path.replace(self.path.with_suffix(".log.1"))

    @contextlib.contextmanager
    def catching(self, outcome: str) -> Iterator[None]:
        """Log any error in the block. `outcome` says what was left undone because of it."""
        try:
            yield
        except (HiCodexError, OSError) as error:
            self.note(f"{outcome}: {error}")
        except Exception as error:
            self.crash(error)

    def crash(self, error: BaseException) -> None:
        """Log the error's type and place, but not its message, which could quote the transcript."""
        frames = traceback.extract_tb(error.__traceback__)[-3:]
        places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        self.note(f"failed with {type(error).__name__} at {places}")
