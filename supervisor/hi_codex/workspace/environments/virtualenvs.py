"""Python's virtual environments, as pip, uv and Poetry fill them."""

import functools
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.folders import read_text, rewrite
from hi_codex.workspace.environments.survey import Survey
from hi_codex.workspace.environments.translation import Translation

# The files by which an editable install leads to its source: those of setuptools, Hatch,
# PDM, meson-python and scikit-build-core.
HOOK = re.compile(r"[^/]+\.(?:pth|egg-link)|_[^/]*editable[^/]*\.py")

_IN_SITE = re.compile(r"lib(?:64)?/[^/]+/site-packages/([^/]+|[^/]+\.dist-info/direct_url\.json)")
_SHEBANG = re.compile(
    r"""\#!/bin/sh\n'''exec' (?P<quoted>.+?) "\$0" "\$@"\n' '''\n"""
    r"""|\#! ?(?P<plain>/.*?/(?:python|pypy)[\d.]*t?)(?P<options> .*)?\n"""
)
_LONGEST_SHEBANG = 127
_GENERATED = re.compile(r"(?:\.(?:so|pyd|dylib|py|pyi)|\.egg-info/)\Z")


class Install(NamedTuple):
    """A distribution that was installed from a folder."""

    record: Path  # its .dist-info folder
    source: Path
    editable: bool


def site_folders(prefix: Path) -> list[Path]:
    found = prefix.glob("lib/*/site-packages")
    return sorted(site for site in found if site.resolve() == prefix.resolve() / _tail(site))


def repoint(folder: Path, files: Iterable[str], translation: Translation) -> None:
    """Rewrite the scripts and editable installs among the regular `files` of an environment."""
    for path in files:
        file = folder / path if path.startswith("bin/") else None
        if file and file.name.lower().startswith("activate"):
            rewrite(file, translation.shell)
        elif file:
            rewrite(file, functools.partial(repoint_script, translation=translation))
        elif found := _IN_SITE.fullmatch(path):
            if "/" in found[1]:
                rewrite(folder / path, functools.partial(_repoint_url, translation=translation))
            elif HOOK.fullmatch(found[1]):
                _repoint_hook(folder / path, translation)


def interpreter_of(script: str) -> list[str]:
    """Return the Python that a script's first lines start, with its options, if they start one."""
    if not (found := _SHEBANG.match(script)):
        return []
    if found["plain"]:
        return [found["plain"], *(found["options"] or "").split()]
    try:
        return shlex.split(found["quoted"])
    except ValueError:
        return []


def with_interpreter(script: str, interpreter: list[str]) -> str:
    """Give a script another Python. No shebang can hold a long path, or one with a space."""
    start = f"#!{' '.join(interpreter)}\n"
    if len(os.fsencode(start)) > _LONGEST_SHEBANG or " " in interpreter[0]:
        words = " ".join("'" + word.replace("'", "'\"'\"'") + "'" for word in interpreter)
        start = f"#!/bin/sh\n'''exec' {words} \"$0\" \"$@\"\n' '''\n"
    return _SHEBANG.sub(lambda _: start, script, count=1)


def repoint_script(script: str, translation: Translation) -> str:
    if not (old := interpreter_of(script)):
        return translation.shell(script) if script.startswith("#!") else script
    new = [translation.path(old[0]), *old[1:]]
    return script if new == old else with_interpreter(script, new)


def installs(site: Path) -> Iterator[Install]:
    for file in site.glob("*.dist-info/direct_url.json"):
        try:
            said = json.loads(read_text(file))
            editable, url = bool(said["dir_info"].get("editable")), urlsplit(said["url"])
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # it came from an archive or a repository
        yield Install(file.parent, Path(os.path.realpath(unquote(url.path))), editable)


def hooks(site: Path) -> list[Path]:
    return [file for file in sorted(site.glob("*")) if HOOK.fullmatch(file.name)]


def sources(site: Path, inside: Path) -> set[Path]:
    """List the places in `inside` that a site's editable installs import from, as paths from it."""
    translation, found = Translation({str(inside): str(inside)}), set()
    for file in hooks(site):
        text = read_text(file)
        quoted = [one[2] for one in re.finditer(r"""(["'])(/.*?)\1""", text)]
        for named in (*quoted, *text.splitlines()):
            path = Path(translation.path(named.strip()))
            if path.is_relative_to(inside):
                found.add(path.relative_to(inside))
    return found


def generated_files(survey: Survey, site: Path) -> list[str]:
    """List the ignored files that an editable install's build left among its sources."""
    places = sources(site, survey.project)
    return [
        path
        for path in (survey.ignored if places else ())
        if _GENERATED.search(path)
        if path.endswith("/") or any(Path(path).is_relative_to(place) for place in places)
    ]


def require_worktree_imports(survey: Survey, site: Path, *, after_setup: bool) -> None:
    """Refuse an environment in which the project's code would not come from the worktree."""
    for install in installs(site):
        from_worktree = install.source.is_relative_to(survey.root)
        if install.editable or not (from_worktree or install.source.is_relative_to(survey.project)):
            continue
        # A copy is up to date only if a check makes it. One from the worktree is the set-up's.
        if survey.installing <= from_worktree:
            raise HiCodexError(
                f"{install.record.stem} is installed as a copy of {install.source}, so the checks "
                "would not test the agent's changes. Install it with `pip install -e`."
            )
    if survey.installing and not after_setup:
        return
    for place in sorted(sources(site, survey.root)):
        if os.path.lexists(survey.project / place) and not os.path.lexists(survey.root / place):
            raise HiCodexError(
                f"An editable install needs {survey.project / place}, which a worktree does not "
                'have. Commit it, or install the project again in "worktree.setup", for example '
                "with `pip install -e .`."
            )


def _tail(site: Path) -> Path:
    return Path(*site.parts[-3:])


def _repoint_url(text: str, translation: Translation) -> str:
    def moved(found: re.Match[str]) -> str:
        old = unquote(found[1])
        new = translation.path(old)
        return found[0] if new == old else f'"{Path(new).as_uri()}"'

    is_editable = re.search(r'"editable":\s*true', text)
    return re.sub(r'"file://(/[^"]*)"', moved, text) if is_editable else text


def _repoint_hook(file: Path, translation: Translation) -> None:
    def moved(text: str) -> str:
        if file.suffix == ".py":
            return translation.python(text)
        return "".join(
            translation.python(line) if line.startswith("import") else translation.text(line)
            for line in text.splitlines(keepends=True)
        )

    # Python trusts bytecode whose source has the same size and was written in the same second.
    if rewrite(file, moved) and not (cache := file.parent / "__pycache__").is_symlink():
        for compiled in cache.glob(f"{file.stem}.*.pyc"):
            compiled.unlink()
