"""What a command line runs, as far as its words tell."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

_LONGEST = 2_000
_LONGEST_QUOTED = 120  # a rule quotes a command whole or not at all
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+).*?(?:\n\1\b|\Z)", re.DOTALL)
_TOKEN = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|[<>]&|&>|\\.|[^\s;&|()])++|[;&|()\n]""")
_PREFIX = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|sudo|env|time|timeout|nice|nohup|exec|xargs|npx|bunx|corepack|xvfb-run|if|then|else|do|!|\{"
)
_RUNNER = re.compile(r"(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm|npm) exec|python[\d.]* -m")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|php|(?:ba|z)?sh")
_WITH_SUBCOMMANDS = {
    *("git", "npm", "pnpm", "yarn", "bun", "cargo", "go", "docker", "kubectl", "make", "pip"),
    *("uv", "poetry", "dotnet", "mvn", "gradle", "gradlew", "gh", "apt-get", "brew"),
    *("just", "rake", "mix", "mvnw", "pip3", "terraform", "swift", "flutter", "composer"),
}
_NEUTRAL = {"cd", "echo", "printf", "export", "set", "source", ".", "true", "fi", "done", "}"}
_SELECTORS = {"nvm", "fnm", "rvm", "conda", "pyenv", "sdk", "module"}  # of a toolchain
# For these, exit code 1 is the answer "no".
_PROBES = {
    *("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "findstr", "pgrep", "pidof", "lsof"),
    *("diff", "cmp", "test", "[", "[[", "which", "type", "command", "hash", "printenv"),
    *("git grep", "git diff", "git check-ignore", "git merge-base", "git config"),
}
READERS = _PROBES | {
    *("ls", "cat", "head", "tail", "sed", "awk", "nl", "wc", "find", "pwd", "sort", "uniq", "cut"),
    *("stat", "tree", "file", "sleep", "date", "git status", "git log", "git show", "git branch"),
}
_BUILD = re.compile(
    r"(?:make|cmake|ninja|tsc|gcc|g\+\+|cc|clang|javac|rustc|mvn|gradlew?|bazel|msbuild|xcodebuild"
    r"|pytest|tox|jest|vitest|webpack|vite)\b|.*\b(?:build|compile|test|check)s?\b"
)


class Invocation(NamedTuple):
    """The parts of a line such as `cd api && CI=1 uv run pytest -q a.py`."""

    name: str  # pytest
    setting: list[str]  # cd api && CI=1
    command: list[str]  # uv run pytest
    arguments: list[str]  # -q a.py

    @property
    def start(self) -> str:
        return " ".join([*self.setting, *self.command])

    @property
    def words(self) -> list[str]:
        return [*self.setting, *self.command, *self.arguments]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if word[0] != "-"]


def invocation(line: str) -> Invocation | None:
    """Take apart a short line that runs one program, and may pipe its output to readers."""
    if len(line) > _LONGEST_QUOTED or re.search(r"\n|<<|\|\||[()]", line):
        return None
    *before, last = re.split(r"&&|;", re.sub(r"\s*(?:2>&1|\|(?!.*['\"]).*)", "", line))
    tokens, setting = _TOKEN.findall(last), [w for part in before for w in (*part.split(), "&&")]
    while tokens and _PREFIX.fullmatch(tokens[0]):
        setting.append(tokens.pop(0))
    others = [name for name in programs(line) if name not in READERS and name not in _SELECTORS]
    if not tokens or len(others) > 1 or any({*programs(part)} - _SELECTORS for part in before):
        return None
    name = _name(tokens)
    ends = (n for n, word in enumerate(tokens, 1) if _base_name(word) == name.split(" ")[-1])
    end = next(ends, 1)
    return Invocation(name, setting, tokens[:end], tokens[end:]) if name else None


@functools.lru_cache(maxsize=64)  # each command is held against every one that is still failing
def programs(command: str) -> tuple[str, ...]:
    """Name each program that does something, with any subcommand, such as `npm run build`."""
    names = (_name(words) for words in _simple_commands(command))
    return tuple(name for name in names if name and name not in _NEUTRAL)


def main_program(command: str) -> str:
    names = programs(command)
    return next((name for name in names if name not in READERS), names[0] if names else "shell")


def arguments(command: str) -> set[str]:
    return {word for words in _simple_commands(command) for word in words[1:] if word[0] != "-"}


def first_words(command: str) -> set[str]:
    return {words[0] for words in _simple_commands(command)}


def is_probe(program: str) -> bool:
    return program in _PROBES


def only_reads(command: str) -> bool:
    writes = re.search(r"(?<![2&>])>>?\s*(?!/dev/null)[\w./~$]|\bsed -i", command[:_LONGEST])
    return not writes and all(name in READERS for name in programs(command))


def is_build(program: str) -> bool:
    return program not in READERS and _BUILD.match(program) is not None


def _simple_commands(command: str) -> Iterator[list[str]]:
    words: list[str] = []
    for token in (*_TOKEN.findall(_HERE_DOCUMENT.sub("", command[:_LONGEST])), ";"):
        if token in ";&|()\n":
            if words:
                yield words
            words = []
        elif words or not _PREFIX.fullmatch(token):
            words.append(token)


def _name(words: list[str]) -> str:
    program, *rest = words
    program = _base_name(program)
    if len(rest) > 1 and _RUNNER.fullmatch(f"{program} {rest[0]}") and rest[1][0] != "-":
        return _name(rest[1:])
    if rest and _INTERPRETER.fullmatch(program) and re.fullmatch(r"[\w./-]+\.\w+", rest[0]):
        return _base_name(rest[0])
    if program not in _WITH_SUBCOMMANDS:
        return program
    if rest[:1] in (["-C"], ["-c"]):
        rest = rest[2:]
    plain = [word for word in rest if re.fullmatch(r"[a-z][a-z:_-]*", word)]
    return " ".join([program, *plain[: 2 if program != "docker" and plain[:1] == ["run"] else 1]])


def _base_name(word: str) -> str:
    return re.split(r"[/\\]", word.strip("\"'"))[-1]
