"""`--help`, and completion in the real shells."""

import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from hi_codex.cli.app import described, dispatch
from hi_codex.cli.commands import COMMANDS, NIGHT, overview
from hi_codex.cli.settings.completion import candidates
from tests.rig import needs
from tests.rig.terminal import Terminal

SHELLS = {
    "bash": (["--norc"], 'eval "$(hi-codex completion bash)"'),
    "zsh": (["-f"], 'eval "$(hi-codex completion zsh)"'),
    "fish": (["--no-config"], "hi-codex completion fish | source"),
}


def test_the_overview_opens_with_three_examples_and_fits_a_screen():
    lines = overview().splitlines()
    assert len(lines) < 24 and max(map(cell_len, lines)) < 80
    assert [line.split()[0] for line in lines[1:4]] == ["hi-codex"] * 3
    assert set(COMMANDS) < set(re.findall(r"[\w-]+", overview()))
    assert [line.split()[0] for line in lines[5 : lines.index("", 5)]] == [*NIGHT]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_shows_each_option_and_no_note_in_brackets(name, capsys):
    assert dispatch(["help", name]) == 0
    page = capsys.readouterr().out
    options = [one for one in described(name).params if hasattr(one, "is_flag") and not one.hidden]
    assert {word for one in options for word in one.opts} <= set(re.findall(r"-[\w-]+", page))
    assert not re.search(r"\[default|\[required|x[<>]=|\[]|[{}]", page)


def test_each_option_of_a_run_is_under_a_heading(capsys):
    dispatch(["help", "run"])
    page = capsys.readouterr().out
    assert "Options:" not in page and "Resuming:\n  --resume" in page


def test_a_launch_loads_nothing_that_only_the_screen_or_a_channel_needs():
    code = "import sys, hi_codex.cli.app, hi_codex.cli.run, hi_codex.cli.terminal.foreground\n"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}print(*sys.modules)"])
    heavy = (
        b"rich prompt_toolkit httpx hi_codex.cli.settings.completion hi_codex.cli.terminal.closing"
    )
    assert not {*heavy.split()} & {*loaded.split()}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_text_is_a_sentence(name):
    command = described(name)
    commands = [command, *getattr(command, "commands", {}).values()]
    shown = [*commands, *(one for each in commands for one in each.params if not one.hidden)]
    sentence = re.compile(r"[A-Z`]\S* .*\.", re.DOTALL)
    assert [one.help for one in shown if not sentence.fullmatch(one.help.strip())] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("dis", ["discard"]),
        ("help dis", ["discard"]),
        ("-C app dis", ["discard"]),
        ("config ", ["show", "trust"]),
        ("config show --j", ["--json"]),
        ("--no-re", ["--no-review", "--no-relay"]),
        ("go -s work", ["workspace-write"]),
        ("go --sandbox = work", ["workspace-write"]),
        ("go --on-question=a", ["--on-question=assume"]),
        ("handoff c", ["continue", "close", "check"]),
        ("completion ", ["bash", "zsh", "fish"]),
        ("batch TO", []),
        ("go -- --o", []),
        ("-C nowhere diff ", []),
    ],
)
def test_what_fits_the_place_is_offered(line, expected):
    assert list(candidates(line.split(" "))) == expected


def test_tab_completes_commands_options_ids_and_files_in_each_shell(staged):
    stage = staged([{"say": "Done."}], {"summary": {"mode": "off"}})
    stage.hi("mend: $(touch ran) `touch ran`")
    run = stage.record()["id"]
    (stage.workspace / "TODO.md").touch()
    completed = {
        "disc": "discard",
        "land --hand": "land --hand-back",
        "diff 2": f"diff {run}",
        "--run=2": f"--run={run}",
        "batch TO": "batch TODO.md",
    }
    for shell, (options, set_up) in SHELLS.items():
        terminal = Terminal(stage, needs.program(shell), *options)
        terminal.enter(f"{set_up}; echo ready | tr a-z A-Z")
        terminal.expect("READY")
        for typed, whole in completed.items():
            terminal.type(f"\x15hi-codex {typed}\t")
            terminal.expect(f"hi-codex {whole}", 20)
    assert not (stage.workspace / "ran").exists()
