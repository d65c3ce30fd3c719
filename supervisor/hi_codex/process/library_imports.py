"""Guarding our late imports inside another program, whose `sys.path` we must leave alone."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType

from hi_codex.process.agent_folders import agent_folders, safe_import_path

_OUR_PACKAGES = ("hi_codex", "hi_codex_notifiers")


@contextlib.contextmanager
def guarding_our_imports() -> Iterator[None]:
    """Keep our own imports out of the workspace, without affecting the calling program's."""
    finder = _Finder()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if path is not None or not (found := PathFinder.find_spec(name)):
            return None
        places = found.submodule_search_locations or [found.origin or ""]
        if not any(map(agent_folders().reach, places)) or not _is_for_us(sys._getframe(1)):
            return None
        if safe := PathFinder.find_spec(name, safe_import_path()):
            return safe
        raise ModuleNotFoundError(f"{name} is only in a folder that the agent can write", name=name)


def _is_for_us(frame: FrameType | None) -> bool:
    """Return whether the nearest caller that is not an installed library is our own code."""
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in _OUR_PACKAGES:
            return True
        file = frame.f_globals.get("__file__")
        if package == "__main__" or (file and agent_folders().reach(file)):
            return False
        frame = frame.f_back
    return False
