import pytest

from tests.rig.stage import said

DONE = {"say": "All done."}


def refused(stage, *words):
    result = stage.hi(*words)
    assert (result.code, result.stdout, stage.turns) == (2, "", [])
    assert list(stage.home.glob(".local/state/hi-codex/runs/*")) == []
    return result.stderr


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ([], "There is no goal"),
        (["  "], "Say what to do"),
        (["-s", "read-only", "doctor"], "hi-codex run doctor"),
        (["go", "-c", "codex-agent.json"], "--config FILE"),
        (["go", "--", "--ephemeral"], "--ephemeral"),
        (["go", "--max-time", "soon"], "1h30m"),
        (["go", "--max-tokens", "-5"], "500k"),
        (["go", "--until", ""], "not empty"),
        (["go", "-C", "nowhere"], "is not a directory"),
        (["go", "-C", "../home"], "git init"),
        (["go", "--config", "missing.json"], "Check the path"),
        (["--followup", "x"], "--resume"),
        (["--resume"], "There is no run"),
        (["--session", "0199aaaa-0000-7000-8000-000000000001"], "Check the id"),
        (["--session", "../x"], "UUID"),
        (["show", "abc"], "runs --all"),
        (["prune", "--older-than", "old"], "45m"),
        (["caf\udce9 au lait"], "UTF-8"),
        (["go", "-m", "caf\udce9"], "UTF-8"),
    ],
)
def test_bad_usage_gets_its_remedy_and_costs_no_turn(staged, words, remedy):
    assert remedy in refused(staged([DONE]), *words)


def test_an_over_long_goal_is_refused_without_reading_it_all(staged):
    result = staged([DONE]).run("sh", "-c", "yes | hi-codex -", seconds=60)
    assert result.code == 2 and "Put it in a file" in result.stderr


def test_a_missing_codex_is_named(staged):
    stage = staged([DONE])
    stage.env["CODEX_BIN"] = "no-codex"
    assert "$CODEX_BIN" in refused(stage, "go")


def test_a_record_that_cannot_be_written_stops_the_run_before_it_starts(staged):
    stage = staged([DONE])
    (stage.workspace / "miruns").write_text("mine")
    assert "mirunsDir" in refused(stage, "go")
    (stage.workspace / "miruns").unlink()
    (stage.workspace / "miruns").symlink_to(stage.home)
    assert "leads out of" in refused(stage, "go")


def test_run_forces_a_goal_that_looks_like_a_command(staged):
    stage = staged([DONE])
    assert (stage.hi("run", "doctor").code, said(stage.turns[0])) == (0, ["doctor"])
