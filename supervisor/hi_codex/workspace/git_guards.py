"""The settings, flags and variables that keep git from running a program of the agent's.

Nobody can tell who wrote a repository's own settings, so none of them may name a program. The
user's global and system settings may name one for signing and signing in, and Git LFS. Their other
filters, drivers and hooks are turned off too, because those commonly load code from the work tree.
`filters.py` and `hooks.py` run the user's own, confined.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hi_codex.process.programs import WritableFolders


class Setting(NamedTuple):
    key: str
    value: str
    is_users: bool  # from a global or system file that the agent cannot write


_FIXED = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "safe.bareRepository": "explicit",
    "log.showSignature": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Each of these would start git in a submodule, under that submodule's settings.
    "submodule.recurse": "false",
    "diff.submodule": "short",
    "status.submoduleSummary": "false",
    "push.recurseSubmodules": "no",
}

# Keys that name a program: the pattern, a harmless value, and whether the user's own value stands.
_PROGRAM_KEYS = (
    (r"filter\.lfs\.(clean|smudge|process)", "", True),
    (r"filter\..*\.(clean|smudge|process)", "", False),
    (r"diff\.external|diff\..*\.command", "", False),
    (r"diff\..*\.textconv", "cat", False),
    (r"merge\..*\.driver", "git merge-file --marker-size=%L %A %O %B", False),
    (r"alias\..*|core\.alternaterefscommand|interactive\.difffilter", "", False),
    (r"(hook|trailer|tar|difftool|mergetool)\..*\.(cmd|command|path)", "true", False),
    (r"submodule\..*\.update", "none", False),
    (r"gpg\.(openpgp\.)?program", "gpg", True),
    (r"gpg\.x509\.program", "gpgsm", True),
    (r"gpg\.ssh\.program", "ssh-keygen", True),
    (r"core\.sshcommand", "ssh", True),
    (r"core\.askpass|gpg\.ssh\.defaultkeycommand", "", True),
    (r"lfs\.(extension\..*\.(clean|smudge)|customtransfer\..*\.(path|args))", "", True),
)
_CREDENTIAL_HELPER = re.compile(r"credential\.(.*\.)?helper", re.DOTALL)
_FILTER_REQUIRED = re.compile(r"filter\.(?!lfs\.required).*\.required", re.DOTALL)
# What `git lfs install --local` writes, and the usual driver for "keep our side".
_HARMLESS = re.compile(r"git-lfs (filter-process|(clean|smudge)( --skip)? -- %f)( --skip)?|true")

# An old git ignores settings in variables, and is not refused a command that `needs_no_settings`.
_ALWAYS = ("--no-pager", "--literal-pathspecs", "-c", "core.fsmonitor=")
_NO_DRIVERS = ("--no-ext-diff", "--no-textconv")
_NOT_INTO_SUBMODULES = "--ignore-submodules=dirty"  # as a setting, .gitmodules would override it
_FLAGS = {
    "status": (_NOT_INTO_SUBMODULES,),
    **dict.fromkeys(("diff", "diff-files", "diff-index"), (*_NO_DRIVERS, _NOT_INTO_SUBMODULES)),
    **dict.fromkeys(("diff-tree", "log", "show"), _NO_DRIVERS),
    # Of these two settings git takes the first value, so a later one cannot override it.
    "push": ("--receive-pack=git-receive-pack",),
    **dict.fromkeys(("fetch", "ls-remote"), ("--upload-pack=git-upload-pack",)),
}
_LISTS = {"-z", "-t", "--", "--stage", "--unmerged"}
_LISTS |= {"--others", "--ignored", "--directory", "--exclude-standard"}
_ONLY_LOOK_UP = {"check-attr", "merge-base", "rev-parse", "symbolic-ref", "var", "version"}
_ONLY_COMPARE = {"status", "diff", "diff-files", "diff-index", "ls-files"}
_STORE_FILES = {"update-index", "hash-object"}
_STAY_OUT_OF_SUBMODULES = {
    *_FLAGS,
    *("grep", "hash-object"),
    *("branch", "cat-file", "check-ignore", "commit-tree", "config", "fast-import", "for-each-ref"),
    *("init", "ls-files", "ls-tree", "merge-tree", "remote", "rev-list"),
    *("update-index", "update-ref", "write-tree"),
}

_INHERITED = re.compile(
    r"GIT_((AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)"
    r"|SSL_CA(INFO|PATH)|SSH_VARIANT|LFS_SKIP_SMUDGE)"
)
_INHERITED_PROGRAMS = ("GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS")
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # no transport, so that nothing fetches unasked
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_EDITOR": ":",
    "GIT_SEQUENCE_EDITOR": ":",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # the agent may be using the index
    "LANGUAGE": "en",
}


def guarded_arguments(arguments: Sequence[str]) -> list[str]:
    at = _command_position(arguments) + 1
    flags = _FLAGS.get(command_of(arguments), ())
    return [*_ALWAYS, *arguments[:at], *flags, *arguments[at:]]


def command_of(arguments: Sequence[str]) -> str:
    return next(iter(arguments[_command_position(arguments) :]), "version")


def needs_no_settings(arguments: Sequence[str]) -> bool:
    """Tell whether a command filters and signs nothing, so the fixed overrides are enough."""
    command, options = command_of(arguments), {word for word in arguments if word.startswith("-")}
    return (
        command in _ONLY_LOOK_UP
        or (command == "ls-files" and options <= _LISTS)
        or (command == "commit-tree" and options - {"-p"} == {"--no-gpg-sign"})
        or tuple(arguments[:2]) == ("worktree", "list")
    )


def may_enter_submodules(command: str) -> bool:
    """Tell whether a command may run git in a submodule, as `add` and `commit` always do."""
    return command not in _STAY_OUT_OF_SUBMODULES


def guarded_variables(environment: Mapping[str, str], writable: WritableFolders) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith("GIT_")
        or _INHERITED.fullmatch(name)
        or (name in _INHERITED_PROGRAMS and not writable.named_in(value))
    } | _VARIABLES


def overrides(settings: Sequence[Setting], command: str) -> list[tuple[str, str]]:
    """Return settings that override each of `settings` that names a program we must not run."""
    chosen = dict(_FIXED)
    for key, value, is_users in settings:
        for pattern, harmless, users_stands in _PROGRAM_KEYS:
            if re.fullmatch(pattern, key, re.DOTALL):
                if (is_users and users_stands) or _HARMLESS.fullmatch(value):
                    chosen[key] = value
                else:
                    chosen.setdefault(key, harmless)
                break
        # Storing or checking out a file still fails without its required filter. Otherwise a
        # file that git-crypt guards would be committed in the clear.
        if command in _ONLY_COMPARE and _FILTER_REQUIRED.fullmatch(key):
            chosen[key] = "false"
    # Helpers add up, and an empty value clears those before it.
    helpers = [one for one in settings if _CREDENTIAL_HELPER.fullmatch(one.key)]
    users_helpers = [(one.key, one.value) for one in helpers if one.is_users]
    return [*chosen.items(), ("credential.helper", ""), *users_helpers]


def allowed_filters(filters: Mapping[str, str], command: str) -> dict[str, str]:
    """Return the settings that turn on the given filters, whose commands are confined."""
    allowed = dict(filters)
    for key, value in filters.items():
        driver, _, role = key.rpartition(".")
        if command in _ONLY_COMPARE:
            allowed[f"{driver}.required"] = "false"
        elif command in _STORE_FILES and role in ("clean", "process") and value:
            allowed[f"{driver}.required"] = "true"  # or git would store the file as it is
    return allowed


def as_variables(settings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Write settings as variables, which unlike `-c` allow `=` in a key."""
    variables: dict[str, str] = {}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables | {"GIT_CONFIG_COUNT": str(len(variables) // 2)}


def _command_position(arguments: Sequence[str]) -> int:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] == "-c" else 1
    return at
