"""The one reader of shell command lines."""

import pytest
from hypothesis import given, strategies

from hi_codex.codex.events import CommandFinished
from hi_codex.records.evidence import Evidence
from hi_codex.shell_commands import only_reads, parse, programs

READING = [
    *("ls -la && git status 2>&1 | head", "cat a 2>/dev/null; rg x", "env", "env | sort"),
    *("grep -rE 'a|b>c' f | sort; python --version", "LC_ALL=C env -i ls", "command -v make"),
    *("cd $(git rev-parse --show-toplevel)/src && ls", "ls # && make", "git -C a branch -a"),
    *("for f in a b; do cat $f; done", "cat <<E\nrm a > b\nE\nls", "echo '$(make)' $((1 + 2))"),
    *("find . -exec grep x {} +", "git config user.name", ". .venv/bin/activate; ls >&2"),
]
WORKING = [
    *("env CI=1 pytest", "/usr/bin/env make", "command rm a", "ls | xargs rm", "lsof -i; make"),
    *("echo two >> log", "ls &>log", "cat <<E > a\nx\nE", "cat <<E\nx\nE\nmake", "> a"),
    *("sed -i s/a/b/ f", "sed -E -i.bak s/a/b/ f", "sort -o f f", "find . -delete"),
    *("find . -exec rm {} +", "git branch -D a", "git remote add a b", "git config a.b c"),
    *("echo $(make)", 'echo "`make`"', "diff a <(make)", "ls & make", ". ./deploy.sh"),
]


@pytest.mark.parametrize("line", [*READING, *WORKING])
def test_a_turn_has_worked_if_a_command_did_more_than_read(line):
    evidence = Evidence()
    evidence.add(CommandFinished("call", line, 0, ""))
    assert (evidence.worked, only_reads(line)) == (line in WORKING, line in READING)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("cd api && CI=1 timeout 5m uv run pytest -q | tail", ["pytest", "tail"]),
        ("(npm run build) ||\n  git -C a \\\n  status", ["npm run build", "git status"]),
        ("python3 tools/gen.py 'a; b' && python -m mypy", ["gen.py", "mypy"]),
        ("A=$(date) make", ["date", "make"]),
    ],
)
def test_programs_are_named_without_their_wrappers(line, names):
    assert programs(line) == names


def test_each_command_knows_what_follows_it():
    separators = [command.separator for command in parse("(a && b) | c ||\n d\ne & f")]
    assert separators == ["&&", "|", "||", ";", "&", ";"]


@given(strategies.text("ab $()<>&|;'\"`\\\n#=-2"))
def test_a_broken_line_is_read_without_an_error(line):
    assert all(word for command in parse(line) for word in command.words)
    assert only_reads(f"make; {line}") is False
