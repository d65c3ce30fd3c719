"""Rewriting the paths that lead into one folder so that they lead into another."""

import functools
import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

_HOME = r'~|\$HOME|\$\{HOME\}|"\$HOME"|"\$\{HOME\}"'
_START = r"(?:(?<=file://)|(?<=\s-[A-Za-z])|(?<![\w./~}-]))"
_PARTS = r"""(?:/[^\s/'"`:;,=&|<>(){}\[\]\\]+)"""
_END = r"(?![\w+@~-]|\.[\w.])"
_PATH = re.compile(rf"{_START}({_HOME})?({_PARTS}+)", re.ASCII)
_ESCAPES = ((" ", "\\ "), ("'", "\\'"), ("'", "'\\''"))
_QUOTED = re.compile(r"""\\.|'[^']*'?|"(?:\\.|[^"\\])*"?|(?<!\S)\#[^\n]*""", re.DOTALL)


class Translation:
    """`moves` maps real folders to their counterparts. The innermost folder decides."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = dict(sorted(moves.items(), key=lambda move: -len(move[0])))
        self._real = functools.cache(_real_path)

    def path(self, path: str) -> str:
        """Translate a whole path, however it is spelled. Return any other path as it is."""
        if not os.path.isabs(path):  # noqa: PTH117
            return path
        normal = os.path.normpath(path)
        if moved := self._moved(normal):
            return moved
        alias, moved = self._alias(normal)
        return moved + normal.removeprefix(alias) if alias else path

    def text(self, text: str, wanted: Callable[[str], bool] = bool) -> str:
        """Translate each path in a text, if its translation is `wanted`."""
        return self._replace(text, wanted, lambda new, at: new)

    def python(self, code: str) -> str:
        """Translate the paths in the string literals of Python code."""
        return self._replace(code, bool, lambda new, at: re.sub(r"""[\\'"]""", r"\\\g<0>", new))

    def shell(self, command: str, wanted: Callable[[str], bool] = bool) -> str:
        """Translate each path in a shell command, with the quoting that its place needs."""

        def quoted(new: str, at: int) -> str:
            around = (one[0] for one in _QUOTED.finditer(command) if one.start() < at < one.end())
            match next(around, " ")[0]:
                case "'":
                    return new.replace("'", "'\\''")
                case '"':
                    return re.sub(r'[\\"$`]', r"\\\g<0>", new)
            return shlex.quote(new)

        return self._replace(command, wanted, quoted)

    def _replace(
        self, text: str, wanted: Callable[[str], bool], quoted: Callable[[str, int], str]
    ) -> str:
        spellings = self._spellings(text)
        if not spellings:
            return text

        def replace(found: re.Match[str]) -> str:
            new, rest = spellings[found[1]], found[2]
            leaves = os.path.normpath(f".{rest}").split(os.sep)[0] == ".."  # noqa: PTH206
            if leaves or not wanted(new + rest.rstrip(".!?")):
                return found[1]
            return quoted(new, found.start())

        choices = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        pattern = rf"{_START}({choices}){_END}(?=({_PARTS}*))"
        return re.sub(pattern, replace, text, flags=re.ASCII)

    def _spellings(self, text: str) -> dict[str, str]:
        """Map each way in which the text names a moved folder to that folder's counterpart."""
        home, spellings = str(Path.home()), dict[str, str]()
        for old, new in self._moves.items():
            forms = [old]
            if old.startswith(f"{home}/"):
                homes = ("~", "$HOME", "${HOME}", '"$HOME"', '"${HOME}"')
                forms += [each + old.removeprefix(home) for each in homes]
            forms += [form.replace(*escape) for form in forms for escape in _ESCAPES]
            spellings |= {form: new for form in forms if form in text}
        for start, rest in set(_PATH.findall(text)):
            base = home if start else ""
            alias, moved = self._alias(base + rest.rstrip(".!?"))
            if len(alias) > len(base):
                spellings.setdefault(start + alias.removeprefix(base), moved)
        return spellings

    def _alias(self, path: str) -> tuple[str, str]:
        """Find the shortest beginning of `path` that really is in a moved folder, and move it."""
        for end in re.finditer(r"(?<=.)(?:/|\Z)", path):
            start = path[: end.start()]
            if "\0" not in start and (moved := self._moved(self._real(start))):
                return start, moved
        return "", ""

    def _moved(self, path: str) -> str:
        for old, new in self._moves.items():
            if path == old or path.startswith(old + os.sep):
                return new + path.removeprefix(old)
        return ""


def _real_path(path: str) -> str:
    """Follow links, except an interpreter's, whose own place decides what it imports."""
    folder, name = os.path.split(path)
    if re.fullmatch(r"(python|pypy)[\d.]*t?", name) and os.path.isfile(path):  # noqa: PTH113
        return str(Path(os.path.realpath(folder), name))
    return os.path.realpath(path)
