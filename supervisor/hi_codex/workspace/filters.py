"""The user's own git filters, such as git-crypt or nbstripout, for one worktree.

A filter runs confined, and in the user's checkout, so that a script which it names is the user's
and not the copy that the agent can rewrite. The commands are stored when a run is opened, because
every later git command on the worktree needs them, even one that only lists the changed files.
"""

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

import msgspec

from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_json
from hi_codex.paths import key_of, state_dir
from hi_codex.workspace.git import Git

_KEYS = r"^filter\..*\.(clean|smudge|process|required)$"
_PATH_VARIABLE = "HI_CODEX_FILTERED"  # git's quoting of `%f` would not survive ours
# Git tells a filter which repository it works on, and the filter must find the user's own.
_LEAVE_OUR_GIT = (
    "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX GIT_CONFIG_COUNT"
)


class _Stored(msgspec.Struct):
    settings: dict[str, str]
    format: int = FORMAT


def filter_settings(project: Git, confine: Callable[[str], str]) -> dict[str, str]:
    """Return git settings that run the user's filters, apart from Git LFS, through `confine`."""
    # The scope "command" holds our own overrides, which turn the filters off.
    listing = project.run("config", "-z", "--show-scope", "--get-regexp", _KEYS, accept=(0, 1))
    words, settings = os.fsdecode(listing.output).split("\0")[:-1], {}
    for scope, entry in zip(words[::2], words[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if scope == "command" or key.rpartition(".")[0] == "filter.lfs":
            continue
        if key.endswith(".required"):
            settings[key] = value if has_value else "true"
        elif value in ("", "cat"):
            settings[key] = value
        else:
            settings[key] = _in_checkout(project.directory, key, value, confine)
    return settings


def store_filters(root: str, settings: Mapping[str, str]) -> None:
    """Store the settings for the worktree at `root`, or remove them if there are none."""
    if settings:
        write_json(_file(root), _Stored(dict(settings)), sync=False)
    else:
        _file(root).unlink(missing_ok=True)


def stored_filters(root: str) -> dict[str, str]:
    stored = read_optional_json(_file(root), _Stored, remedy="Delete it, and resume the run.")
    return stored.settings if stored else {}


def filter_names(git: Git, paths: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each path whose attributes name a filter of the `known` settings to that filter."""
    listed = [os.fsencode(path) + b"\0" for path in paths]
    answer = git.run("check-attr", "--stdin", "-z", "filter", stdin=listed).output
    words, drivers = os.fsdecode(answer).split("\0")[:-1], {key.rpartition(".")[0] for key in known}
    pairs = zip(words[::3], words[2::3], strict=True)
    return {path: name for path, name in pairs if f"filter.{name}" in drivers}


def _in_checkout(project: Path, key: str, command: str, confine: Callable[[str], str]) -> str:
    start = f"{_LEAVE_OUR_GIT}; cd {shlex.quote(str(project))} || exit; "
    if key.endswith(".process"):  # in which git replaces no placeholder
        return confine(start + command)
    placeholders = {"%f": f'"${_PATH_VARIABLE}"', "%%": "%"}
    confined = confine(start + re.sub("%[f%]", lambda found: placeholders[found[0]], command))
    return f"export {_PATH_VARIABLE}=%f; {confined.replace('%', '%%')}"


def _file(root: str) -> Path:
    return state_dir() / "filters" / f"{key_of(Path(root))}.json"
