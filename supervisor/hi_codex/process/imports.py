"""Keeping the agent's modules out of our imports. Hooks import this, so it loads only `os`."""

import os
import sys

_path_is_ours = False  # in a library, `sys.path` belongs to the program that called us


def take_over_import_path() -> None:
    """Drop the agent's folders from `sys.path`. Our programs call this before other imports."""
    global _path_is_ours
    _path_is_ours = True
    try:
        here = os.getcwd().rstrip(os.sep) + os.sep  # noqa: PTH109
    except OSError:
        here = os.devnull
    by_variable = os.environ.get("PYTHONPATH") and not sys.flags.ignore_environment
    # If we are installed below this folder, as below the home folder, there is nothing to drop.
    from_here = not __file__.startswith(here) and any(
        f"{entry}{os.sep}".startswith(here) for entry in sys.path
    )
    if by_variable or from_here or sys.pycache_prefix:
        prune_import_path()


def prune_import_path() -> None:
    """Drop the folders that the agent is now known to write, if this process is our own."""
    if not _path_is_ours:
        return
    entries, cache = sys.path[:], sys.pycache_prefix
    # The code that judges the path has imports of its own.
    sys.path[:], sys.pycache_prefix = filter(_is_standard_library, entries), None
    try:
        from hi_codex.process.agent_folders import agent_folders, safe_import_path
    finally:
        sys.path[:] = entries
    sys.path[:] = safe_import_path()
    if cache and not agent_folders().reach(cache):
        sys.pycache_prefix = cache


def import_path_for_helpers() -> list[str]:
    if _path_is_ours:
        return sys.path[:]
    from hi_codex.process.agent_folders import safe_import_path

    return safe_import_path()


def _is_standard_library(entry: str) -> bool:
    holds_extensions = entry.endswith(("lib-dynload", "DLLs"))
    return entry == os.path.dirname(os.__file__) or (  # noqa: PTH120
        holds_extensions and entry.startswith(sys.base_exec_prefix)
    )
