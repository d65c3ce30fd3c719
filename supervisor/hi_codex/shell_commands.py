"""Reading a shell command line: which programs it runs, and whether it only reads.

Nothing is expanded or run, so every answer is as good as the words of the line.
"""

import functools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\."""
_SUBSTITUTION = r"[$<>]\(((?:[^()]|\([^()]*+\))*+)\)|`([^`]*+)`"
_WORD = rf"(?:{_QUOTED}|{_SUBSTITUTION}|[^\s;&|()<>])++"
# Patterns are compiled on first use, as every launch imports this module.
_TOKEN = (
    r"(?s)\\\n|#[^\n]*+"
    rf"|(?P<redirection>(?:\d|&)?(?:<<[<-]?|[<>][>&|]?)(?!\())[ \t]*+(?P<target>{_WORD})?"
    rf"|(?P<word>{_WORD})|(?P<operator>&&|\|\||[;&|()\n])"
)
# These words stand before a program: assignments, wrappers with their options, and keywords.
_PREFIX = (
    r"(?s)\w+=.*|-.*|\d[\d.]*[smh]?|sudo|(?:/usr/bin/)?env|time|timeout|nice|nohup|exec|command|xargs"
    r"|npx|bunx|corepack|xvfb-run|if|elif|then|else|while|until|do|!|\{"
)
_RUNNER = r"(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm|npm) exec|python[\d.]* -m"
_INTERPRETER = r"python[\d.]*|node|ruby|php|(?:ba|z)?sh"
_WITH_SUBCOMMANDS = {
    *("git", "npm", "pnpm", "yarn", "bun", "cargo", "go", "docker", "kubectl", "make", "pip"),
    *("uv", "poetry", "dotnet", "mvn", "gradle", "gradlew", "gh", "apt-get", "brew"),
    *("just", "rake", "mix", "mvnw", "pip3", "terraform", "swift", "flutter", "composer"),
}
# These only set up or frame the other commands of a line.
_NEUTRAL = {
    *("", "cd", "echo", "printf", "export", "set", "source", ".", "true", "for", "fi", "done", "}"),
}
SEARCHES = {
    *("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "findstr", "git grep"),
    *("pgrep", "pidof", "lsof", "which", "command", "where", "Get-Command"),
}
# For these, exit code 1 is the answer "no".
PROBES = SEARCHES | {
    *("diff", "cmp", "test", "[", "[[", "type", "hash", "printenv"),
    *("git diff", "git check-ignore", "git merge-base", "git config"),
}
READERS = PROBES | {
    *("ls", "cat", "head", "tail", "sed", "awk", "nl", "wc", "find", "pwd", "sort", "uniq", "cut"),
    *("stat", "tree", "file", "sleep", "date", "id", "whoami", "tr", "jq", "du", "df", "uname"),
    *("mount", "ps", "readlink", "realpath", "dirname", "basename"),
    *("git status", "git log", "git show", "git branch", "git ls-files", "git rev-parse"),
    *("git remote", "git blame"),
}
# The arguments with which a program that usually reads changes something.
_WRITES_WITH = {
    "sed": r"(?:^| )(?:-[a-zA-Z]*i|--in-place)",
    "awk": r"-i inplace",
    "sort": r"(?:^| )(?:-[a-zA-Z]*o|--output)",
    "find": r" -delete| -exec(?:dir)? (?!(?:grep|rg|cat|head|wc|ls|stat|file) )",
    "git branch": r"branch (?:-[dDmMcCfu]\b|--(?:delete|move|copy|force|set-|unset-)|[^-])",
    "git config": r"config (?:--(?:global|local) )?(?:--(?:add|unset)|set |unset |\S+\.\S+ \S)",
    "git remote": r"remote (?:add|remove|rm|rename|set-|prune|update)",
    **dict.fromkeys(("source", "."), r"^(?!.*(?:activate|env|rc|profile|nvm\.sh)\b)"),
}
_ALWAYS_READ = READERS - {*_WRITES_WITH, "command"}
_PLAIN_LINE = r"(\w+)(?: [\w ./=:,@+*-]*+)?"  # nothing in it needs the parser
# These say so when they fail, so a chain of them can be judged by its output.
_REPORT_THEIR_ERRORS = {
    *("cd", "pwd", "ls", "cat", "sed", "nl", "head", "tail", "wc", "echo", "printf", "find"),
}
# After a search, PowerShell's own commands pass on its exit code, as do others under `pipefail`.
_FILTER = r"(?i)(?:select|sort|where|foreach|measure)(?:-object)?|(?:format|out)-\w+|head|tail|[%?]"
_BLOCK_ENDS = ("}", "done", "fi")
# How Codex and PowerShell complain. Other programs start the line with their name.
_NOT_RUN = r"\w+ failed|execution error|approval policy|[\w ]*rejected by user|`.*` rejected"
_COMPLAINT = r"\n(?:\x1b\[31;1m[\w-]+: | ++\+ FullyQualifiedErrorId :|'.*' is not recognized as )"
_SPEAKER = r"\n(?:failed in sandbox: )?+(?:\w*+/)*+([\w-]++)(?:\.exe|:\d++)? ?: "
_ALSO_COMPLAIN = {"bwrap", "sandbox-exec", "sh", "bash", "zsh", "dash", "ksh", "fish", "fatal"}


class SimpleCommand(NamedTuple):
    """One program of a line, such as `CI=1 pytest -q >log`. Its words keep their quotes."""

    prefix: tuple[str, ...]  # CI=1
    words: tuple[str, ...]  # pytest -q
    redirections: tuple[str, ...]  # >log
    program: str  # with any subcommand, such as `npm run build`; empty if there is none
    separator: str = ""  # what follows it: `&&`, `||`, `|`, `;`, `&`, or `$()` in a substitution

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word[0] != "-"]

    @property
    def only_reads(self) -> bool:
        if any(map(_writes_a_file, self.redirections)):
            return False
        if self.words[1:] in (("--version",), ("--help",), ("-V",)):
            return True
        writing = _WRITES_WITH.get(self.program)
        if writing and re.search(writing, " ".join(self.words[1:])):
            return False
        return self.program in READERS or self.program in _NEUTRAL


@functools.lru_cache(maxsize=64)  # several questions are asked about each line
def parse(line: str) -> tuple[SimpleCommand, ...]:
    """Split a line into its simple commands. Comments and here-documents are left out."""
    commands: list[SimpleCommand] = []
    words: list[str] = []
    redirections: list[str] = []
    for token in _tokens(f"{line}\n"):
        if word := token["word"]:
            words.append(word)
        elif token["redirection"]:
            redirections.append(token[0])
        elif operator := token["operator"]:
            separator = "" if operator in "()" else operator.replace("\n", ";")
            if words or redirections:
                commands += _substituted(words)
                commands.append(_simple_command(words, redirections, separator))
                words, redirections = [], []
            elif commands and not commands[-1].separator:  # it closed a subshell
                commands[-1] = commands[-1]._replace(separator=separator)
    return tuple(commands)


def programs(line: str) -> list[str]:
    """Name each program that does something, with any subcommand, such as `npm run build`."""
    return [command.program for command in parse(line) if command.program not in _NEUTRAL]


def main_program(line: str) -> str:
    """Name the first program that does more than read, or else the first program."""
    names = programs(line)
    return next((name for name in names if name not in READERS), names[0] if names else "shell")


def operands(line: str) -> set[str]:
    return {word for command in parse(line) for word in command.operands}


def only_reads(line: str) -> bool:
    """Tell whether the line plainly only reads, and changes nothing."""
    if (plain := re.fullmatch(_PLAIN_LINE, line)) and plain[1] in _ALWAYS_READ:
        return True
    return all(command.only_reads for command in parse(line))


def last_commands(line: str, separators: Collection[str]) -> list[SimpleCommand]:
    """Return the commands after the last of `separators`, which decide the line's exit code."""
    commands = [command for command in parse(line) if command.program != "}"]
    ends = (n for n, command in enumerate(commands[:-1], 1) if command.separator in separators)
    return commands[max(ends, default=0) :]


def found_nothing(command: str, exit_code: int | None, output: str) -> bool:
    """Tell a search that found nothing from a command that failed. Both exit with code 1."""
    if exit_code != 1:
        return False
    chain = set(_deciding_programs(command))
    if not chain & SEARCHES:
        return False
    if not output.strip():
        return True
    if not chain <= SEARCHES | _REPORT_THEIR_ERRORS or re.match(_NOT_RUN, output):
        return False
    lines = "\n" + output.replace(", stderr: ", "\n", 1)  # as early Codex labels it
    names = {each.program.partition(" ")[0] for each in parse(command)} | _ALSO_COMPLAIN
    return names.isdisjoint(re.findall(_SPEAKER, lines)) and not re.search(_COMPLAINT, lines)


def unquoted(word: str) -> str:
    return re.sub(_QUOTED, lambda part: part[0][1:-1] if part[0][0] != "\\" else part[0][1], word)


def base_name(word: str) -> str:
    return re.split(r"[/\\]", word.strip("\"'"))[-1].removesuffix(".exe")


def _deciding_programs(line: str) -> list[str]:
    """Name the programs that may have given the line its exit code: one for each last pipeline."""
    names: list[str] = []
    joined = ""
    for command in parse(line):
        if command.separator == "$()":
            continue
        if command.program in _BLOCK_ENDS and names:
            pass  # a block has the exit code of its last command
        elif joined == "&&":
            names.append(command.program)
        elif joined != "|":
            names = [command.program]
        elif not re.fullmatch(_FILTER, command.program):
            names[-1] = command.program
        joined = command.separator
    return names


def _tokens(line: str) -> Iterator[re.Match[str]]:
    """Yield each token, and skip the body of each here-document."""
    position = 0
    delimiters: list[str] = []
    search = re.compile(_TOKEN).search
    while token := search(line, position):
        yield token
        position = token.end()
        if token["redirection"] in ("<<", "<<-") and token["target"]:
            delimiters.append(unquoted(token["target"]))
        while token["operator"] == "\n" and delimiters:
            closing = re.compile(rf"(?m)^\t*{re.escape(delimiters.pop(0))}\r?$")
            position = end.end() if (end := closing.search(line, position)) else len(line)


def _substituted(words: list[str]) -> Iterator[SimpleCommand]:
    """Yield the commands that `$(...)` and its like run within these words."""
    for word in words:
        if "(" not in word and "`" not in word:
            continue
        for found in re.finditer(rf"'[^']*+'|\\.|{_SUBSTITUTION}", word):
            script = found[1] or found[2] or ""
            is_text = found[0][0] in "<>" and found.start() > 0  # as in "<(a|b)"
            if not (is_text or script.startswith("(")):  # `$((1 + 2))` is arithmetic
                yield from (command._replace(separator="$()") for command in parse(script))


def _simple_command(words: list[str], redirections: list[str], separator: str) -> SimpleCommand:
    start = 0
    while start < len(words) and re.fullmatch(_PREFIX, words[start]):
        if words[start : start + 2] in (["command", "-v"], ["command", "-V"]):
            break
        start += 1
    own = tuple(words[start:])
    program = _program(own) if own else ""
    return SimpleCommand(tuple(words[:start]), own, tuple(redirections), program, separator)


def _program(words: tuple[str, ...]) -> str:
    program, rest = base_name(words[0]), words[1:]
    while len(rest) > 1 and re.fullmatch(_RUNNER, f"{program} {rest[0]}") and rest[1][0] != "-":
        program, rest = base_name(rest[1]), rest[2:]
    if rest and re.fullmatch(_INTERPRETER, program) and re.fullmatch(r"[\w./-]+\.\w+", rest[0]):
        return base_name(rest[0])
    if program not in _WITH_SUBCOMMANDS:
        return program
    if rest[:1] in (("-C",), ("-c",)):
        rest = rest[2:]
    plain = [word for word in rest if re.fullmatch(r"[a-z][a-z:_-]*", word)]
    return " ".join([program, *plain[: 2 if program != "docker" and plain[:1] == ["run"] else 1]])


def _writes_a_file(redirection: str) -> bool:
    return bool(re.match(r"[\d&]?>(?!&[\d-]|>?\s*/dev/(?:null|std(?:out|err))\b)", redirection))
