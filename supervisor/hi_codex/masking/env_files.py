"""Finding and reading a project's `.env` files, which the agent may have planted or rewritten."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hi_codex.config.trust import changed_during_work
from hi_codex.files import open_regular
from hi_codex.masking.variables import is_random, secrets_in_file_variable
from hi_codex.paths import real_path

_SKIPPED_FOLDERS = {".git", "node_modules", "__pycache__", "site-packages", "miruns"}
_MARKS_OF_GENERATED = {"pyvenv.cfg", "CACHEDIR.TAG"}
_TEMPLATE = r"(?i)[._-](?:example|sample|template|tmpl|tpl|dist|schema)(?:$|[._-])"
# These bound the time that any workspace can add to a launch.
_MOST_FOLDERS = 1_000
_MOST_ENTRIES = 20_000
_MOST_ENTRIES_IN_SUBFOLDER = 500
_MOST_BYTES_IN_FILE = 128 * 1024
_MOST_BYTES = 1024 * 1024
_MOST_VARIABLES = 3_000
_USUAL_NAMES = (".env", ".env.local", ".env.development", ".env.production", ".env.test")

# An assignment that is commented out counts too, since last month's key may still work.
_ASSIGNMENT = (
    r"(?m)^[ \t#]*+(?:export[ \t]++)?([A-Za-z_][\w.-]*+)(?:[ \t]*+=|:(?= ))[ \t]*+"
    r"""(?:(?:"((?:[^"\\]|\\[\s\S])*+)"|'([^']*+)'|`([^`]*+)`)(?=[ \t;]*+(?:#|$))|(.*))"""
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$"}


class FileVariable(NamedTuple):
    file: Path
    name: str
    value: str
    secrets: set[str]  # the value, or parts of it


def secret_variables(files: Iterable[Path], root: Path) -> Iterator[FileVariable]:
    """Yield the variables that hold secrets, from `.env` files in the project at `root`."""
    for file, variables in _variables_by_file(files, root):
        found = [FileVariable(file, *one, secrets_in_file_variable(*one)) for one in variables]
        has_words = not all(is_random(secret) for one in found for secret in one.secrets)
        # Otherwise the agent could blank any word of its report by calling it a password.
        is_doubted = has_words and _may_be_the_agents(file)
        for one in found:
            if secrets := set(filter(is_random, one.secrets)) if is_doubted else one.secrets:
                yield one._replace(secrets=secrets)


def usual_env_files(workspace: Path, root: Path) -> list[Path]:
    """Return the places where a new `.env` file is most likely to appear."""
    return [folder / name for folder in {workspace, root} for name in _USUAL_NAMES]


def stamps_of(files: Iterable[Path]) -> dict[Path, tuple[int, int] | None]:
    """Return each file's time of change and size, or None if it is not there."""
    stamps: dict[Path, tuple[int, int] | None] = dict.fromkeys(files)
    for file in stamps:
        with contextlib.suppress(OSError):
            status = file.stat()
            stamps[file] = status.st_ctime_ns, status.st_size
    return stamps


def parse_variables(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name and value. Loaders differ on escapes and `#`, so a name may come twice."""
    for found in re.finditer(_ASSIGNMENT, re.sub(r"\r\n?", "\n", text)):
        name, double, single, backtick, bare = found.groups()
        if double is not None:
            values = [re.sub(r"\\(.)", lambda at: _ESCAPES.get(at[1], at[0]), double), double]
        elif bare is not None:
            value = re.split(r"(?:^|\s)#", bare, maxsplit=1)[0].strip().strip("\"'")
            values = [value, value.partition("#")[0]]
        else:
            values = [single or backtick]
        yield from ((name, value) for value in dict.fromkeys(values) if value)


def _variables_by_file(
    files: Iterable[Path], root: Path
) -> Iterator[tuple[Path, list[tuple[str, str]]]]:
    bytes_left, variables_left = _MOST_BYTES, _MOST_VARIABLES
    for file in files:
        data = _head_of(file, root)
        text = data.decode("utf-8-sig", "replace")
        variables = list(islice(parse_variables(text), min(variables_left, _MOST_VARIABLES // 4)))
        yield file, variables
        bytes_left, variables_left = bytes_left - len(data), variables_left - len(variables)
        if bytes_left <= 0 or variables_left <= 0:
            return


def _head_of(file: Path, root: Path) -> bytes:
    with contextlib.suppress(OSError):
        if real_path(file).is_relative_to(root) or not _may_be_the_agents(file):
            with open_regular(file) as opened:
                return opened.read(_MOST_BYTES_IN_FILE)
    return b""


def _may_be_the_agents(file: Path) -> bool:
    try:
        target = real_path(file)
        return changed_during_work(file) or (target != file and changed_during_work(target))
    except OSError:
        return True


def env_files(workspace: Path, root: Path) -> Iterator[Path]:
    """Yield the files nearest first: the workspace's, those above it, and then level by level."""
    first = [str(at) for at in (workspace, *workspace.parents) if at.is_relative_to(root)]
    queue, entries_left = deque(first), _MOST_ENTRIES
    for _ in range(_MOST_FOLDERS):
        if not queue or entries_left <= 0:
            return
        is_first = (folder := queue.popleft()) in first
        limit = _MOST_ENTRIES // 4 if is_first else _MOST_ENTRIES_IN_SUBFOLDER
        entries = _entries_in(folder, limit)
        entries_left -= len(entries)
        names, is_cut = {entry.name for entry in entries}, len(entries) == limit
        if not is_first and names & _MARKS_OF_GENERATED:
            continue
        found = {name for name in names if ".env" in name and _is_env_file(name)}
        yield from (Path(folder, name) for name in sorted({*found, *(_USUAL_NAMES * is_cut)}))
        if is_first or not is_cut:  # so full a folder holds data
            below = (one.path for one in entries if _is_searched(one))
            queue += sorted(path for path in below if path not in first)


def _entries_in(folder: str, limit: int) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return list(islice(entries, limit))
    return []


def _is_searched(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED_FOLDERS


def _is_env_file(name: str) -> bool:
    is_template = re.search(_TEMPLATE, f".{name}") is not None
    return (name.startswith(".env") or name.endswith(".env")) and not is_template
