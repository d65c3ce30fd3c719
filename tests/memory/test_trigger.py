import subprocess
import sys

import pytest

from hi_codex.triggers.summarize import SUBCOMMANDS, parse, subcommand


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("summarize", []),
        ("  Summarize\r\n", []),
        ("$summarize", []),
        ("总结", []),
        ("总结\u3000确认 1A 2B", ["确认", "1A", "2B"]),
        ("summarize deep write --yes --commit", ["deep", "write", "--yes", "--commit"]),
        ("summarize knowledge pytest", ["knowledge", "pytest"]),
        ("summarize forget 0a1b2c3d", ["forget", "0a1b2c3d"]),
    ],
)
def test_the_word_alone_or_with_a_subcommand_is_the_trigger(line, words):
    assert parse(line) == words


@pytest.mark.parametrize(
    "line",
    [
        *("", "please summarize", "summarize this file", "summarize stats for March", "总结一下"),
        *("summarize deep learning", "summarize\nledger", "summarize ledger.py", "总结 这个文件"),
        *("summarize knowledge gaps in the whole team", "summarize forget the tests"),
    ],
)
def test_inside_a_sentence_it_is_an_ordinary_message(line):
    assert parse(line) is None


def test_each_subcommand_has_a_chinese_name():
    assert [subcommand(chinese.split())[0] for chinese in SUBCOMMANDS.values()] == [*SUBCOMMANDS]


def test_an_ordinary_prompt_loads_nothing_but_the_match():
    script = (
        "import sys; before = set(sys.modules)\n"
        "from hi_codex.integrate.learn.triggers import on_hook\n"
        "assert on_hook({'prompt': 'summarize the file'}) is None\n"
        "print(*sorted(name for name in set(sys.modules) - before if 'hi_codex' not in name))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
