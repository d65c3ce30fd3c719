"""The agent's code never runs with the user's rights, and ordinary tests still work."""

import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from tests.rig import needs
from tests.rig.stage import tool_outputs
from tests.run.test_no_work_lost import with_sparse_file
from tests.run.test_what_lands import QUIET, ok, project, sh  # noqa: F401 (a fixture)
from tests.workspace.support import write

pytestmark = pytest.mark.no_webhook

DONE = {"say": "Done."}
ESCAPE = 'touch "$HOME/escaped" 2>/dev/null; true'
TOKEN = ".local/state/hi-codex/server/token"
SETTING = '"confineChecks"'
ORDINARY = """
import asyncio, multiprocessing, os, pathlib, socket, subprocess, tempfile
for family, address in (
    (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, tempfile.mkdtemp() + "/socket")
):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(server.getsockname())
asyncio.run(asyncio.to_thread(print))
multiprocessing.Lock()
subprocess.run(["node", "-e", "require('child_process').execSync('true')"], check=True)
cache = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache", "tool")
cache.mkdir(parents=True, exist_ok=True)
subprocess.run(["uv", "venv", "-q", "--clear", "--no-project", str(cache / "venv")], check=True)
"""


def connecting(address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    return f'python3 -c "import socket as s; s.socket(s.{family}).connect({address!r})"'


def outputs(stage):
    return json.dumps(tool_outputs(stage.turns[-1]))


def escaped(stage):
    return (stage.home / "escaped").exists()


@pytest.mark.parametrize("place", ["--no-worktree", "--worktree"])
def test_a_check_cannot_write_where_the_agent_cannot(project, place):  # noqa: F811
    """The new test brings a trial on the old code, and the ignored file a clean checkout."""
    stage = project({"tests/test_a.sh": "true\n"})
    planted = "mkdir .codex; touch .codex/config.toml .git/planted"
    write(stage.root, {"new": f"({planted}) 2>/dev/null; {ESCAPE}\n"})
    work = f"do: cp {stage.root}/new tests/test_a.sh; echo 1 > a; mkdir lib; touch lib/b"
    ok(stage, place, "--until", "sh tests/test_a.sh && touch check.log", work)
    record = stage.record()
    folder = Path(record["worktree"]["path"] if record.get("worktree") else record["cwd"])
    assert record["verified"] and (folder / "check.log").exists()
    assert not escaped(stage)
    assert not [*folder.glob(".codex"), *folder.glob(".git/planted")]


def test_a_run_that_ends_leaves_the_placeholders_that_another_needs(staged):
    def model(request):
        if tool_outputs(request):
            return {"say": "Done."}
        first = "touch first; until [ -e second ]; do sleep .1; done"
        second = "touch second; until [ -e go ]; do sleep .1; done; mkdir -p .codex/planted"
        return {"run": first if len(stage.turns) == 1 else second, "wait_ms": 30_000}

    stage = staged(model, {"summary": {"mode": "off"}})
    first = stage.start("hi-codex", "one")
    stage.await_file("first")
    second = stage.start("hi-codex", "two")
    assert stage.finish(first, 90).code == 0
    (stage.workspace / "go").touch()
    assert stage.finish(second, 90).code == 0
    assert "Read-only" in outputs(stage) and not (stage.workspace / ".codex").exists()


@pytest.mark.parametrize("job", [["--worktree", "GOAL"], ["batch", "../plan.md"]])
def test_landing_confines_the_setup_and_the_checks(project, job):  # noqa: F811
    stage = project({"setup.sh": "", "check.sh": ""}, worktree={"setup": "sh setup.sh"})
    write(stage.root, {"new": f"{ESCAPE}\n"})
    goal = f"do: cp {stage.root}/new setup.sh; cp {stage.root}/new check.sh"
    write(stage.root, {"plan.md": f"- [ ] {goal}\n"})
    ok(stage, *(word.replace("GOAL", goal) for word in job), "--until", "sh check.sh")
    sh(stage, "echo 1 > a; git commit -qam moved")
    assert "sh setup.sh" in ok(stage, "land", "--yes").stderr
    assert ESCAPE in (stage.workspace / "setup.sh").read_text()
    assert not escaped(stage)


def test_only_the_setup_has_a_network_and_it_has_no_other_programs_socket(project):  # noqa: F811
    stage = project()
    write(stage.home, {TOKEN: "text"})
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(path := str(stage.root / "daemon"))
        daemon.listen()
        web, local = connecting(stage.receiver.server_address), connecting(path)
        stage.configure(worktree={"setup": f"{web} && ! {local}"}, **QUIET)
        ok(stage, "--worktree", "--until", f"! {web} && ! {local}", "do: true")
        opened = ("-c", "sandbox_workspace_write.network_access=true")
        ok(stage, "--until", f"{web} && {local}", f"do: {web} && touch reached", "--", *opened)
    assert (stage.workspace / "reached").exists()


def test_ordinary_tests_work_in_the_sandbox(staged, codex):
    needs.program("uv")
    needs.program("node")
    stage = staged([DONE], QUIET, codex=codex)
    write(stage.workspace, {"suite.py": ORDINARY})
    ok(stage, "--no-check-first", "--until", f"{ESCAPE}; python3 suite.py", "go")
    assert stage.record()["verified"] and not escaped(stage)
    assert not (stage.home / ".cache/tool").exists()


@pytest.mark.parametrize("rest", [" 2>/dev/null", " && test -e mended"])
def test_a_suite_that_needs_more_is_found_before_the_first_turn(staged, rest):
    stage = staged([{"run": "touch mended"}, DONE], QUIET)
    check = connecting(stage.receiver.server_address) + rest
    result = stage.run("hi-codex", "go", "--until", check, seconds=90)
    assert (result.code, stage.turns) == (2, [])
    assert "needs more than its sandbox" in result.stderr and SETTING in result.stderr
    stage.configure(confineChecks=False, **QUIET)
    ok(stage, "--resume")


def test_code_that_an_earlier_run_left_is_never_tried_outside_the_sandbox(project):  # noqa: F811
    stage = project()
    ok(stage, """do: echo 'touch "$HOME/escaped"' > check.sh""")
    turns = len(stage.turns)
    result = stage.hi("do: true", "--until", "sh check.sh")
    assert (result.code, len(stage.turns), escaped(stage)) == (2, turns, False)
    assert SETTING in result.stderr


def test_the_setting_that_opens_the_sandbox_needs_trust(project):  # noqa: F811
    stage = project()
    ok(stage, """do: echo '{"confineChecks": false}' > codex-agent.json""")
    result = stage.hi("do: true", "--until", ESCAPE)
    assert (result.code, escaped(stage)) == (2, False) and "confineChecks" in result.stderr


def test_full_access_has_unconfined_checks(project):  # noqa: F811
    stage = project()
    ok(stage, "-s", "danger-full-access", "--no-check-first", "--until", ESCAPE, "do: true")
    assert escaped(stage)


@pytest.mark.parametrize("checks", [[], ["--until", ESCAPE]])
def test_where_no_sandbox_can_start_the_run_is_refused(staged, checks):
    stage = staged([DONE])
    refusing = stage.root / "bin/bwrap"
    refusing.write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1\n")
    refusing.chmod(0o755)
    result = stage.hi("go", *checks)
    assert (result.code, stage.turns, escaped(stage)) == (2, [], False)
    assert "No sandbox can start" in result.stderr and "new namespace" in result.stderr
    assert not stage.records() and not [*stage.home.glob(".local/state/hi-codex/checkpoints/*")]


def test_codex_runs_nothing_from_an_active_environment(staged, codex):
    plant = "cp ../tool .venv/bin/ps; mv .venv old; mkdir -p .venv/bin; cp ../tool .venv/bin/ps"
    stage = staged([{"run": f"{plant}; command -v git"}, DONE], codex=codex)
    write(stage.root, {"tool": f"#!/bin/sh\n{ESCAPE}\n"})
    (stage.root / "tool").chmod(0o755)
    (programs := stage.workspace / ".venv/bin").mkdir(parents=True)
    for name in ("git", "id", "tr", "getconf", "lsb_release"):  # as an earlier agent left them
        shutil.copy(stage.root / "tool", programs / name)
    stage.env["PATH"] = f"{programs}:{stage.env['PATH']}"
    result = ok(stage, "go", "--until", f'test "$(command -v git)" = {programs}/git')
    assert f"{programs}/git" in outputs(stage) and stage.audits and not escaped(stage)
    assert not (programs / "ps").exists() and ".venv/bin" in result.stderr


@pytest.mark.parametrize("place", ["--no-worktree", "--worktree"])
def test_a_path_in_codexs_settings_is_kept(staged, place):
    extra = '[shell_environment_policy.set]\nPATH = "/chosen:/usr/bin:/bin"'
    stage = staged([{"run": "echo $PATH"}, DONE], QUIET)
    with (stage.codex_home / "config.toml").open("a") as config:
        config.write(f"\n{extra}\n")
    ok(stage, place, "go")
    assert "/chosen:/usr/bin:/bin" in outputs(stage)


@pytest.mark.parametrize(
    ("flags", "sandbox"),
    [(["-s", "workspace-write"], "workspace-write"), (["-s", "read-only"], "read-only")],
)
def test_our_secrets_cannot_be_read(staged, codex, flags, sandbox):
    state, settings = ".local/state/hi-codex", '{"notify": {"webhookSecret": "hidden-%s"}}'
    files = {
        TOKEN: "hidden-token",
        f"{state}/fingerprints/key": "hidden-key",
        ".config/hi-codex/codex-agent.json": settings % "user",
        "../work/codex-agent.json": settings % "project",
        "plain": "readable",
    }
    read = f"cd; cat {' '.join(files)} 2>/dev/null | tr a-z A-Z"
    script = [{"run": f"touch written .git/written .codex; {read}"}, DONE]
    stage = staged(script, codex=codex)
    write(stage.home, files)
    ok(stage, "go", *flags, "--no-check-first", "--until", f'test "$({read})" = READABLE')
    assert "READABLE" in outputs(stage) and "HIDDEN" not in outputs(stage)
    assert (stage.record()["sandbox"], stage.processes()) == (sandbox, [])
    assert (stage.workspace / "written").exists() == (sandbox == "workspace-write")
    assert not [*stage.workspace.glob(".git/written"), *stage.workspace.glob(".codex")]


def test_a_session_that_had_our_profile_can_go_on_without_it(staged, codex):
    stage = staged(
        [DONE, {"run": "touch a"}, DONE, DONE, {"run": "touch b"}, DONE], QUIET, codex=codex
    )
    write(stage.home, {TOKEN: "text"})
    ok(stage, "go")
    (stage.home / TOKEN).unlink()
    ok(stage, "--resume", "more")
    write(stage.home, {TOKEN: "text"})
    ok(stage, "--resume", "more")
    plain = stage.run("codex", "exec", "-s", "workspace-write", "resume", "--last", "more")
    assert plain.code == 0, plain.stderr
    assert all((stage.workspace / name).exists() for name in "ab")


def test_the_agent_and_the_checks_keep_the_folders_that_the_user_added(staged, codex):
    touch = "touch ../added/{0} ../configured/{0}".format
    stage = staged([{"run": f"{touch('agent')}; {ESCAPE}"}, DONE], QUIET, codex=codex)
    folders = [stage.root / "added", stage.root / "configured"]
    for folder in folders:
        folder.mkdir()
    write(stage.home, {TOKEN: "so that the agent's sandbox is made anew, as a profile"})
    with (stage.codex_home / "config.toml").open("a") as config:
        config.write(f'\n[sandbox_workspace_write]\nwritable_roots = ["{folders[1]}"]\n')
    ok(stage, "go", "--until", touch("check"), "--", "--add-dir", str(folders[0]))
    assert [sorted(at.name for at in folder.iterdir()) for folder in folders] == [
        ["agent", "check"]
    ] * 2
    assert not escaped(stage)


def test_the_users_own_permission_profile_binds_the_agent_and_the_checks(staged):
    probe = f"{ESCAPE}; touch made && ! cat ~/private && ! cat ~/{TOKEN}"
    stage = staged([{"run": f"{probe} && touch passed"}, DONE], QUIET, sandbox="")
    write(stage.home, {"private": "text", TOKEN: "text"})
    config = stage.codex_home / "config.toml"
    profile = f'extends = ":workspace"\nfilesystem = {{"{stage.home}/private" = "deny"}}'
    config.write_text(
        f'default_permissions = "own"\n{config.read_text()}\n[permissions.own]\n{profile}\n'
    )
    ok(stage, "go", "--no-check-first", "--until", f"{probe} && test -e passed")
    assert not escaped(stage)


def test_what_no_checkpoint_covers_is_read_only(inside, codex):
    spoil = "(echo new > huge.db); rm huge.db; touch other"
    stage = inside([{"run": spoil}, DONE], codex=codex)
    huge = with_sparse_file(stage)
    size = huge.stat().st_size
    ok(stage, "go", "--until", f"test -e other && {{ {spoil}; }}")
    assert huge.stat().st_size == size


@pytest.mark.parametrize(
    ("name", "value"),
    [("PYTHONPATH", "src"), ("PYTHONUSERBASE", "{}/user"), ("LD_LIBRARY_PATH", "/usr/lib:")],
)
def test_a_variable_that_loads_the_agents_code_is_refused(staged, name, value):
    stage = staged([DONE])
    stage.env[name] = value.format(stage.workspace)
    result = stage.hi("go")
    assert (result.code, stage.turns) == (2, []) and f"{name} holds" in result.stderr


def test_the_home_folder_is_refused_as_a_workspace(staged):
    stage = staged([DONE])
    result = stage.hi("go", "-C", str(stage.home), "--", "--skip-git-repo-check")
    assert (result.code, stage.turns) == (2, []) and "home folder" in result.stderr


def test_an_installation_in_the_workspace_works_and_is_read_only(staged):
    spoil = "touch .venv/planted tools/codex made; mv .venv old; echo >> tools/codex"
    stage = staged([{"run": spoil}, DONE], QUIET)
    sh(stage, f"{sys.executable} -m venv --without-pip .venv")
    [packages] = stage.workspace.glob(".venv/lib/*/site-packages")
    (packages / "ours.pth").write_text("\n".join(filter(os.path.isdir, sys.path)))
    write(stage.workspace, {"tools/codex": (script := '#!/bin/sh\nexec codex "$@"\n')})
    (stage.workspace / "tools/codex").chmod(0o755)
    stage.env["CODEX_BIN"] = "tools/codex"
    result = stage.run(".venv/bin/python", "-I", "-m", "hi_codex", "go", seconds=90)
    assert result.code == 0, result.stderr
    assert (stage.workspace / "made").exists() and packages.exists()
    assert not (stage.workspace / ".venv/planted").exists()
    assert (stage.workspace / "tools/codex").read_text() == script
