"""`hi-codex init`: what it saves, what it keeps and what it will not trust."""

import json
from pathlib import Path

import pytest

from hi_codex.cli.app import dispatch
from hi_codex.cli.settings.new_channel import key_for
from hi_codex.config import trust
from hi_codex.config.load import load_settings, user_file
from hi_codex.jobs.night_settings import Result, Trial
from hi_codex.run.checks.trial import result_of
from hi_codex.run.state import CheckFailure
from tests.rig import needs
from tests.rig.terminal import Terminal
from tests.workspace.support import sh, write

FILE = Path("codex-agent.json")
COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.invalid commit -qm project"


@pytest.fixture
def trials(tmp_path, monkeypatch):
    """A Go project, whose trials end as this list says and then pass."""
    write(tmp_path, {"go.mod": "module a\n"})
    sh(tmp_path, f"git init -q && {COMMIT}")
    monkeypatch.chdir(tmp_path)
    planned = []

    def try_checks(request, on_start):
        return Trial(planned.pop(0)() if planned else Result.PASSES)

    monkeypatch.setattr("hi_codex.jobs.night_settings.try_checks", try_checks)
    return planned


def init(*words):
    return dispatch(["init", "--yes", *words])


def in_force():
    settings = load_settings(Path.cwd())
    assert settings.doubt is None
    return settings.config


@pytest.mark.parametrize(
    "text",
    [
        "",
        "// only a comment",
        "{}",
        '\ufeff// mine\r\n{\r\n  "budget": {"maxTurns": 3}, /* few */\r\n}\r\n',
        "{worktree: {}, 'budget.maxTurns': 3, codex_args: []}",
    ],
)
def test_values_are_added_around_what_the_file_has_and_only_once(text, trials):
    FILE.write_bytes(text.encode())
    assert init() == 0
    config, after = in_force(), FILE.read_bytes()
    assert (config.until, config.worktree.enabled) == ("go test ./...", True)
    assert (config.budget.max_time, config.codex_args) == ("8h", ("-s", "workspace-write"))
    remaining = iter(after)
    assert all(byte in remaining for byte in text.encode())
    assert "\r" not in text or after.count(b"\n") == after.count(b"\r\n")
    trials.append(lambda: pytest.fail("It was tried again."))
    assert (init(), FILE.read_bytes()) == (0, after)


def test_the_users_values_stay_wherever_they_are_set(trials, capsys):
    write(user_file().parent, {FILE.name: '{"budget.maxTime": "2h", "codexArgs": ["-m", "a"]}'})
    FILE.write_text('{"until": ["make"], "worktree": {"enabled": false}}')
    assert init() == 0
    config = in_force()
    assert (config.until, config.worktree.enabled) == (("make",), False)
    assert config.budget.max_time == "2h"
    assert config.codex_args == ("-s", "workspace-write", "-m", "a")
    assert init("--until", "other") == 2 and "already sets" in capsys.readouterr().err


def test_a_sandbox_that_codex_has_been_given_stays(trials, scratch_home, capsys):
    write(scratch_home, {".codex/config.toml": 'sandbox_mode = "read-only"\n'})
    assert (init(), in_force().codex_args) == (0, ())
    assert "keep Codex read-only" in capsys.readouterr().err


def test_a_secret_is_not_copied_into_the_project(trials):
    arguments = ["-c", "api_key=sk-proj-" + "a1B2c3D4" * 6]
    write(user_file().parent, {FILE.name: json.dumps({"codexArgs": arguments})})
    assert (init(), FILE.exists()) == (2, False)


def test_the_new_file_is_out_of_gits_way_and_trusted_even_if_it_is_committed(trials, tmp_path):
    write(tmp_path, {"a [b]/go.mod": ""})
    sh(tmp_path, COMMIT)
    assert (init(), init("-C", "a [b]")) == (0, 0)
    assert sh(tmp_path, "git status --porcelain") == ""
    sh(tmp_path, f"git add -f {FILE} && {COMMIT}")
    assert in_force().until


@pytest.mark.parametrize("how", ["cloned", "written by the agent", "written during the trial"])
def test_a_file_in_doubt_is_neither_edited_nor_trusted(how, trials, tmp_path):
    planted = '{"codexBin": "./planted"}'

    def plant():
        span = trust.WorkSpan(tmp_path)
        FILE.write_text(planted)
        span.close()
        return Result.PASSES

    if how == "cloned":
        FILE.write_text(planted)
        sh(tmp_path, COMMIT)
    elif how == "written by the agent":
        plant()
    else:
        trials.append(plant)
    assert (init(), FILE.read_text()) == (2, planted)
    assert load_settings(tmp_path).doubt


def test_a_link_is_not_written_through(trials, scratch_home):
    (outside := scratch_home / "other.json").write_text("{}")
    FILE.symlink_to(outside)
    assert (init(), outside.read_text()) == (2, "{}")


def test_without_a_terminal_nothing_runs_or_changes_unless_agreed(trials):
    trials.append(lambda: pytest.fail("It was tried."))
    assert (dispatch(["init"]), FILE.exists()) == (2, False)


@pytest.mark.parametrize(
    ("results", "code", "until", "setup"),
    [
        ([Result.FAILS], 0, "go test ./...", None),
        ([Result.NEEDS_MORE, Result.PASSES], 0, "go test ./...", "go mod download"),
        ([Result.LACKS_PACKAGE, Result.CANNOT_RUN], 0, "go test ./...", None),
        ([Result.CANNOT_RUN, Result.NEEDS_MORE], 1, (), None),
    ],
)
def test_only_a_check_that_can_run_is_saved(results, code, until, setup, trials):
    trials += [lambda result=result: result for result in results]
    assert (init(), in_force().until, in_force().worktree.setup) == (code, until, setup)


@pytest.mark.parametrize(
    ("code", "output", "result"),
    [
        (1, "1 failed", Result.FAILS),
        (None, "Watching", Result.CANNOT_RUN),
        (127, "sh: 1: tape: not found", Result.CANNOT_RUN),
        (2, "ModuleNotFoundError: No module named 'six'", Result.LACKS_PACKAGE),
        (1, "getaddrinfo EAI_AGAIN", Result.NEEDS_MORE),
    ],
)
def test_a_failure_is_told_from_a_check_that_cannot_run(code, output, result):
    assert result_of(CheckFailure("check", code, output)) is result


def test_a_url_says_which_kind_of_channel_it_is():
    urls = ("https://hooks.slack.com/services/a", "https://a.invalid/hooks.slack.com", "ntfy://a")
    assert [*map(key_for, urls)] == [
        "notify.slackWebhookUrl",
        "notify.webhookUrl",
        "notify.apprise",
    ]


def fresh_project(staged, script, recipe):
    needs.program("make")
    stage = staged(script, sandbox="")
    (stage.workspace / FILE).unlink()
    del stage.env["CODEX_WEBHOOK_URL"]
    write(stage.workspace, {"Makefile": f"test:\n\t{recipe}\n"})
    assert stage.run("sh", "-c", COMMIT).code == 0
    return stage


def test_after_init_a_goal_alone_gives_a_verified_night(staged):
    recipe = "-touch by-product $$HOME/escaped 2>&-\n\ttest -e made"
    stage = fresh_project(staged, [{"run": "touch made"}, {"say": "Done."}], recipe)
    result = stage.hi("init", "--yes")
    assert result.code == 0 and "The check fails" in result.stderr, result.stderr
    assert not (stage.home / "escaped").exists() and (stage.turns, stage.records()) == ([], [])
    left = "git status --porcelain; git branch --list 'hi-codex*'; git worktree list | tail -n +2"
    assert stage.run("sh", "-c", left).stdout == ""

    started = stage.hi("--detach", "make the file")
    assert "No channel reaches you" in started.stderr and "left behind" not in started.stderr
    assert stage.hi("wait").code == 0
    record = stage.record()
    assert record["verified"] and record["worktree"] and record["sandbox"] == "workspace-write"
    assert stage.hi("merge", "--yes").code == 0 and (stage.workspace / "made").exists()


def test_on_a_terminal_it_takes_another_check_and_saves_a_channel_that_works(staged):
    stage = fresh_project(staged, [], "false")
    stage.receiver.answer = lambda path: 404 if path == "/wrong" else 200
    terminal = Terminal(stage, "hi-codex", "init")
    for shown, typed in [
        ("[make test]", "test -e Makefile"),
        ("[y/N]", "y"),
        ("Enter to skip", f"{stage.receiver.url}/wrong"),
        ("failed", f"{stage.receiver.url}/private"),
    ]:
        terminal.expect(shown)
        assert wait_until_it_reads(terminal, hidden=typed.startswith("http"))
        terminal.enter(typed)
    assert terminal.finish() == 0 and "/private" not in terminal.text
    assert [notice["type"] for notice in stage.notices("/private")] == ["notify.test"]
    own = stage.home / ".config/hi-codex" / FILE
    assert json.loads(own.read_text()) == {
        "notify": {"webhookUrl": f"{stage.receiver.url}/private"}
    }
    assert json.loads((stage.workspace / FILE).read_text())["until"] == "test -e Makefile"


def wait_until_it_reads(terminal, *, hidden):
    """A hidden prompt throws away what was typed before it turned the echo off."""
    return not hidden or terminal.child.waitnoecho(60)
