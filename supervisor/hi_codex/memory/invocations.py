"""How a command line starts each of its programs, and whether two lines start the same one."""

import re
from itertools import takewhile
from typing import NamedTuple

from hi_codex import shell_commands
from hi_codex.shell_commands import SimpleCommand

_SAME_JOB = (  # programs that can stand in for one another
    *("python python3 py", "pip pip3", "rg grep ag ack Select-String", "fd fdfind find"),
    *("jq gojq jaq yq", "curl wget", "docker podman", "cc gcc clang", "sha256sum shasum"),
    *("netstat ss", "sh bash", "mvn mvnw", "gradle gradlew", "terraform tofu", "make gmake"),
    *("node nodejs", "sed Get-Content"),
)
_EVERYDAY = {
    *shell_commands.READERS,
    *("rm", "cp", "mv", "mkdir", "touch", "ln", "kill", "curl", "tar", "echo", "printf", "set"),
}
_CMDLET = re.compile(r"[A-Z][A-Za-z]+-[A-Z]\w+|\$.*")  # or another statement of PowerShell's
_READING_CMDLET = re.compile(r"(?:Get|Select|Test|Write|Format|Where|Sort|Measure)-\w+|Out-String")
# These prepare the shell for the rest of the line.
_SETTING = re.compile(r"cd|export|source|\.|nvm|fnm|rvm|pyenv|sdk|module|conda activate|\$env:.*")
# These stand before a program, and change nothing about whether it works.
_FRAME = re.compile(r"time(?:out)?|\d[\d.]*[smh]?|env|nice|nohup|exec|if|then|else|do|!|\{")
# The words before a program's name that run it, where others would install, show or change it.
_LAUNCHER = re.compile(
    r"(?i)(?:(?:ba|da|z)?sh|python[\d.]*|py|node|ruby|perl|php|uvx|pnpm|yarn|bun|wsl)(?: -\S+)*"
    r"|.* (?:run|exec|dlx)(?: .*)?|.* (?:-l?c|--run|--?command|-m|-file|/c)"
)
_LONGEST_LAUNCHER = 16  # words
_SCRIPT_SUFFIX = re.compile(r"\.(?:cmd|bat|ps1|py|sh|js|phar)$")


class Invocation(NamedTuple):
    """The parts of a line such as `cd api && CI=1 uv run pytest -q a.py`."""

    name: str  # pytest
    setting: list[str]  # cd api && CI=1
    command: list[str]  # uv run pytest
    arguments: list[str]  # -q a.py
    only_reads: bool
    separator: str  # what follows it on the line

    @property
    def program(self) -> str:
        return self.name.partition(" ")[0]

    @property
    def start(self) -> str:
        return " ".join([*self.setting, *self.command])

    @property
    def plain_start(self) -> str:
        """Return the start without its folder and variables, but with a runner such as `npx`."""
        runner = takewhile(lambda word: word not in ("&&", ";"), reversed(self.setting))
        return " ".join([*(word for word in [*runner][::-1] if "=" not in word), *self.command])

    @property
    def words(self) -> list[str]:
        return [*self.setting, *self.command, *self.arguments]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if word[0] != "-"]

    @property
    def is_everyday(self) -> bool:
        """Tell whether its failure depends on the moment, and says nothing about the project."""
        return self.name in _EVERYDAY or bool(_CMDLET.fullmatch(self.name))

    @property
    def has_inline_code(self) -> bool:
        """Tell whether it runs a script that was written for the occasion."""
        first = self.arguments[0].lower() if self.arguments else ""
        is_given = first in ("-", "-c", "-e", "-p", "-lc") and len(self.command) == 1
        return is_given or any(word.startswith(("<<", "-Command")) for word in self.arguments)


def invocations(line: str, project: str) -> list[Invocation]:
    """Take apart each command of the line, with the folder and variables that it is given."""
    found: list[Invocation] = []
    setting: list[str] = []
    for command in shell_commands.parse(line):
        if not command.words or command.separator == "$()":
            continue
        if _SETTING.fullmatch(command.words[0]) or _SETTING.fullmatch(" ".join(command.words[:2])):
            words = [word.replace(f"{project}/", "") for word in command.words]
            if [*map(shell_commands.unquoted, words)] != ["cd", project]:
                setting += [*words, "&&" if command.separator == "&&" else ";"]
        elif command.program.strip():
            found.append(_invocation(command, setting))
    return found


def as_run_of(old: Invocation, new: Invocation) -> Invocation | None:
    """Return `new` with its command ending where it names the program of `old`, if it runs it."""
    program, *subcommand = old.name.split()
    if new.name.split()[1:] == subcommand and (
        _stem(new.program) == _stem(program) or does_same_job(program, new.program)
    ):
        return new
    words = [*new.command, *new.arguments]
    for index in reversed(range(min(len(words), _LONGEST_LAUNCHER))):
        end = index + 1 + len(subcommand)
        if index and not _LAUNCHER.fullmatch(" ".join([_stem(words[0]), *words[1:index]])):
            continue
        if _stem(words[index]) == _stem(program) and words[index + 1 : end] == subcommand:
            return new._replace(command=words[:end], arguments=words[end:])
        script = shell_commands.unquoted(words[index])
        for inner in invocations(script, "") if index and " " in script else ():
            if inner.name == old.name:
                command = [*words[:index], f"'{inner.start}{' …' * bool(inner.arguments)}'"]
                return new._replace(command=command, arguments=inner.arguments)
    return None


def does_same_job(one: str, other: str, families: tuple[str, ...] = _SAME_JOB) -> bool:
    return one != other and any({one, other} <= set(family.split()) for family in families)


def _invocation(simple: SimpleCommand, setting: list[str]) -> Invocation:
    names = [*map(shell_commands.base_name, simple.words)]
    last_word = simple.program.split(" ")[-1]
    end = names.index(last_word) + 1 if last_word in names else 1
    prefix = [word for word in simple.prefix if not _FRAME.fullmatch(word)]
    redirections = " ".join(each for each in simple.redirections if each != "2>&1").split()
    return Invocation(
        name=simple.program,
        setting=[*setting, *prefix],
        command=[*simple.words[:end]],
        arguments=[*simple.words[end:], *redirections],
        only_reads=simple.only_reads or bool(_READING_CMDLET.fullmatch(simple.program)),
        separator=simple.separator,
    )


def _stem(word: str) -> str:
    return _SCRIPT_SUFFIX.sub("", shell_commands.base_name(word))
