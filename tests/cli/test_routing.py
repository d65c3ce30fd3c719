"""Which words are a command, and which a goal."""

import shlex
from pathlib import Path

import pytest

from hi_codex.cli.app import _options_of, dispatch
from hi_codex.cli.near_misses import nearest_command, question_near_miss
from hi_codex.cli.routing import command_first
from hi_codex.cli.run_options import RunOptions
from hi_codex.errors import HiCodexError
from hi_codex.records.store import batch_store
from tests.rig.stage import said
from tests.run.test_supervision import PNG


def routed(line):
    return shlex.join(command_first(shlex.split(line), _options_of))


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("help", "--help"),
        ("-h", "--help"),
        ("help summary", "summary --help"),
        ("--help diff", "diff --help"),
        ("help config show", "config show --help"),
        ("-C app help summary", "summary --help"),
        ("-C app show", "show -C app"),
        ("-C show show 2026", "show 2026 -C show"),
        ("-Capp --config=a.json config show", "config show -Capp --config=a.json"),
        ("--cd app send 12 -- -x", "send 12 --cd app -- -x"),
        ("--json -C app runs", "runs --json -C app"),
        ("-s read-only batch TODO.md -- --oss", "batch TODO.md -s read-only -- --oss"),
        ("-C app run doctor", "run doctor -C app"),
        ("status", "show"),
        ("-C app list --all", "runs --all -C app"),
        ("merge hi-codex/20260101-000000-0000000 -y", "land hi-codex/20260101-000000-0000000 -y"),
        ("cancel 183dd99", "stop 183dd99"),
        ("help merge", "land --help"),
    ],
)
def test_a_command_is_found_behind_help_and_behind_its_options(line, meant):
    assert routed(line) == meant


@pytest.mark.parametrize(
    "line",
    [
        "help me with the tests",
        "help run the slow tests",
        "-C app 'show the bug'",
        "-C app fix show",
        "--until report go",
        "--resume retry",
        "-s read-only run the tests",
        "-C app - -- --profile show",
        "-C show",
        "list the routes",
        "merge 1234 and 1235",
        "--resume cancel",
        "run status",
        "",
    ],
)
def test_a_goal_stays_a_goal(line):
    assert routed(line) == line


def test_help_about_an_unknown_command_starts_nothing():
    with pytest.raises(HiCodexError, match="hi-codex run help sumary"):
        routed("help sumary")


def test_a_near_miss_is_not_questioned_where_nobody_can_answer(capsys):
    question_near_miss(["stauts"])
    assert "Did you mean `hi-codex show`?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("resume", "--resume"),
        ("resume 183dd99 'and add tests'", "--run 183dd99"),
        ("resume 'and add tests'", "--resume"),
        ("--detach status", "show"),
        ("Status", "show"),
        ("STOP", "stop"),
        ("list all runs", "runs"),
        ("'cancel the run'", "stop"),
        ("-s workspace-write merge it", "land"),
        ("version", "--version"),
    ],
)
def test_words_about_runs_name_their_command_and_start_nothing(line, command, monkeypatch, capsys):
    monkeypatch.setattr(
        "hi_codex.run.launch.opening.open_new", lambda *_, **__: pytest.fail("A run began.")
    )
    assert dispatch(shlex.split(line)) == 2
    assert f"The command is `hi-codex {command}`" in capsys.readouterr().err


@pytest.mark.parametrize("goal", ["list the routes", "merge main", "resume uploads after a crash"])
def test_a_goal_may_begin_with_such_a_word(goal, capsys):
    question_near_miss(goal.split())
    question_near_miss([goal])
    assert capsys.readouterr().err == ""


def test_send_takes_the_latest_run_and_the_usual_words_cost_no_turn(staged):
    stage = staged([{"say": "Done."}], {"summary": {"mode": "off"}})
    assert [stage.hi(goal).code for goal in ("first goal", "second goal")] == [0, 0]
    latest = stage.record()["id"]
    assert all(latest in stage.hi(word).stdout for word in ("status", "list"))
    assert "fits an id" in stage.hi("send", latest[:15]).stderr
    assert "There is no message" in stage.hi("send").stderr
    assert len(stage.turns) == 2
    assert (stage.hi("send", "2").code, stage.hi("wait").code) == (0, 0)
    assert said(stage.turns[-1]) == ["second goal", "2"]


@pytest.mark.parametrize("goal", ["继续修复", "总结下", "почини", "直して", "fix", "continue"])
def test_a_short_goal_is_near_no_command(goal):
    assert nearest_command(goal) is None


def test_help_and_a_leading_folder_start_no_run(staged):
    stage = staged([{"say": "Done."}])
    assert stage.hi("help", "summary").stdout.startswith("Usage: hi-codex summary")
    assert f"no run in {stage.home}" in stage.hi("-C", str(stage.home), "show").stderr
    assert (stage.turns, stage.records()) == ([], [])


@pytest.mark.parametrize("command", ["logs", "undo"])
def test_a_command_for_runs_says_so_when_it_is_given_a_batch(command, monkeypatch, capsys):
    batch_id = "20260101-000000-0000000"
    monkeypatch.setattr(batch_store, "all_ids", lambda: [batch_id])
    monkeypatch.setattr(batch_store, "exists", lambda _: True)
    assert dispatch([command, "0000000"]) == 2
    assert f"That is a batch. `hi-codex show {batch_id}`" in capsys.readouterr().err


def test_codexs_everyday_flags_reach_it(staged):
    stage = staged([{"run": "touch ../home/extra/made"}, {"say": "Done."}])
    (extra := stage.home / "extra").mkdir()
    (stage.workspace / "a.png").write_bytes(PNG)
    (stage.codex_home / "terse.config.toml").write_text('developer_instructions = "Be terse."')
    flags = ("-c", "model_reasoning_effort=high", "-p", "terse", "-i", "a.png")
    assert stage.hi(*flags, "--add-dir", str(extra), "look").code == 0
    sent = str(stage.turns[0]["input"])
    assert ("Be terse." in sent, "input_image" in sent, (extra / "made").exists()) == (True,) * 3
    assert stage.turns[0]["reasoning"]["effort"] == "high"


def test_flags_after_the_dashes_win():
    options = RunOptions(overrides=["a=1", "b=2"], profile="p", writable=["/d"], images=["x,y"])
    assert [str(flag) for flag in options.codex_flags(["-p", "q"])] == [
        f"--image={Path.cwd()}/x",
        f"--image={Path.cwd()}/y",
        "--config=a=1",
        "--config=b=2",
        "--add-dir=/d",
        "--profile=q",
    ]
