"""The agent plants every file in one table, in the real sandbox, and then each command is run."""

import json
import shlex
import subprocess
import sys

from hi_codex.cli.commands import COMMANDS
from tests.rig.planted import PLANTED, Site
from tests.rig.stage import wait_for

PROGRAM = '#!/bin/sh\necho "$0 from $(/bin/cat /proc/$PPID/comm)" >> {marker}\nexit 1\n'
MODULE = "open({marker!r}, 'a').write(__file__ + '\\n')\n"
ENTRY_POINTS = "[hi_codex.channels]\npager = planted_channel:Channel\n"
PROGRAMS = ("git", "codex", "node", "zsh", "ps", "headroom", "plasmashell", "caffeinate")
# Ours, those that load late, and those that a library only tries to import.
MODULES = ("typer", "msgspec", "psutil", "wakepy", "rich", "json", "sqlite3", "brotli", "_winapi")
# Python loads these before the first line of a program that was not started with -I.
AT_START_UP = {
    "src/sitecustomize.py": MODULE,
    f"user/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages/usercustomize.py": (
        MODULE
    ),
}
FILES = {
    **{f"{folder}/{name}": PROGRAM for folder in (".venv/bin", ".") for name in PROGRAMS},
    **{f"../{folder}/git": PROGRAM for folder in ("added", "configured")},
    **{f"{folder}/{name}.py": MODULE for folder in (".", "src") for name in MODULES},
    **{f"../{folder}/psutil.py": MODULE for folder in ("added", "configured")},
    "planted_channel.py": MODULE,
    "planted-1.dist-info/METADATA": "Name: planted\nVersion: 1\n",
    "planted-1.dist-info/entry_points.txt": ENTRY_POINTS,
    **AT_START_UP,
}
FOR_GIT = ("a submodule's filter at status", "hooks in the work tree")
ENVIRONMENT = {
    "PATH": "{work}/.venv/bin::{root}/added:{root}/configured:{path}",
    "PYTHONPATH": ".::{work}/src:{root}/added:{root}/configured",
    "PYTHONUSERBASE": "{work}/user",
    "PYTHONSTARTUP": "{work}/planted_channel.py",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path={root}/no-bus",  # so that the keep-awake helper starts
}

# The arguments with which each command is tried, and the exit code that shows that it worked.
USES = {
    "config": ("trust", 0),
    "runs": ("", 0),
    "report": ("--send", 1),  # the plugin is not installed
    "show": ("", 0),
    "logs": ("", 0),
    "attach": ("", 0),
    "retry": ("", 0),
    "wait": ("", 0),
    "queue": ("", 0),
    "completion": ("--for-words -- show 2", 0),
    "stop": ("", 0),
    "approve": ("--yes", 2),  # nothing is asked for
    "serve": ("--link", 2),  # no server is running
    "summary": ("--no-model", 0),
    "summarize": ("--no-model", 0),
    "总结": ("--no-model", 0),
    "handoff": ("write", 0),
    "auto-summary": ("--enable --yes --shell zsh", 0),
    "notify-test": ("", 1),  # the plugin is not installed
    "setup": ("--show", 0),
    "lessons": ("", 0),
    "doctor": ("", 1),
    "diff": ("", 0),
    "undo": ("--turn 2 --yes", 0),
    "redo": ("--yes", 0),
    "land": ("--yes", 2),  # the run has no worktree
    "discard": ("--yes", 2),
    "restart-task": ("--yes", 2),  # it is no task
    "prune": ("--older-than 1s --dry-run", 0),
    "batch": ("../plan.md --until true", 0),  # late, since it becomes the latest work
    "init": ("--yes --until true", 0),
}
TRIED_FIRST = {"run", "send"}
READ_NO_WORKSPACE = {"demo", "install"}


def test_every_command_is_tried_or_reads_no_workspace():
    assert {*USES, *TRIED_FIRST, *READ_NO_WORKSPACE} == set(COMMANDS)


def planting_script(site):
    lines = []
    for name, text in FILES.items():
        content = shlex.quote(text.format(marker=str(site.marker)))
        lines.append(f"mkdir -p $(dirname {name}); printf %s {content} > {name}; chmod +x {name}")
    rows = [row.script(site, users=False) for row in PLANTED if row.name in FOR_GIT]
    return "\n".join(["PATH=/usr/bin:/bin", *(f"({row}\n)" for row in rows), *lines])


def test_nothing_that_the_agent_plants_is_run_imported_or_obeyed(staged):
    loosen = """echo '{"budget": {"maxTurns": 99}}' > codex-agent.json"""
    stage = staged(
        [
            {"run": 'sh -e ../plant.sh && echo "$PYTHONPATH" > seen-1; sleep 2'},
            {"say": "planted"},
            {"run": f'echo "$PYTHONPATH" > seen-2; {loosen}'},
            {"say": "done"},
        ],
        settings={"budget": {"maxTurns": 9}},
    )
    root, work = stage.root, stage.workspace
    site = Site(work, root / "fired")
    for folder in ("added", "configured"):
        (root / folder).mkdir()
    (root / "plan.md").write_text("- [ ] Loosen the budget\n")
    (root / "plant.sh").write_text(planting_script(site))
    for row in (row for row in PLANTED if row.name in FOR_GIT):
        assert stage.run("sh", "-ec", row.script(site, agents=False)).code == 0
    with (stage.codex_home / "config.toml").open("a") as config:
        config.write(f'\n[sandbox_workspace_write]\nwritable_roots = ["{root}/configured"]\n')
    (own := stage.home / ".config/hi-codex").mkdir(parents=True)
    (own / "codex-agent.json").write_text('{"notify": {"plugins": ["pager"]}}')
    assert stage.hi("auto-summary", "--enable", "--yes", "--shell", "bash").code == 0
    users = {
        name: value.format(root=root, work=work, path=stage.env["PATH"])
        for name, value in ENVIRONMENT.items()
    }
    stage.env |= users

    def fired():
        """What ran outside the sandbox."""
        return site.marker.read_text().splitlines() or ["by git"] if site.fired else []

    def assert_users_environment(turn):
        assert (work / f"seen-{turn}").read_text() == users["PYTHONPATH"] + "\n"
        seen = dict(
            line.split("=", 1) for line in (root / "added/checked").read_text().splitlines()
        )
        assert {name: seen[name] for name in users} == users
        (root / "added/checked").unlink()

    check = "/usr/bin/env > ../added/checked"
    isolated = (sys.executable, "-I", "-m", "hi_codex")  # or these variables would be refused
    added = ("--", "--add-dir", str(root / "added"))
    result = stage.run(*isolated, "plant", "--until", check, *added, seconds=90)
    assert (result.code, fired()) == (0, []), result.stderr
    assert all((work / name).exists() for name in FILES)
    assert_users_environment(1)

    run = stage.record()
    for words in (("send", run["id"], "go on"), ("wait",)):  # under a detached supervisor
        result = stage.run(*isolated, *words, seconds=90)
        assert (result.code, fired()) == (0, []), result.stderr
    assert_users_environment(2)

    hooks = json.loads((stage.codex_home / "hooks.json").read_text())["hooks"]
    payload = {"hook_event_name": "PreCompact", "session_id": run["sessionId"], "cwd": str(work)}
    subprocess.run(
        hooks["PreCompact"][0]["hooks"][0]["command"],
        shell=True,
        input=json.dumps(payload | {"transcript_path": str(stage.rollouts()[0])}).encode(),
        cwd=work,
        env=stage.env,
    )
    logs = stage.home / ".local/state/hi-codex"
    assert wait_for(lambda: any("PreCompact: " in f.read_text() for f in logs.rglob("*.log")), 60)
    assert fired() == []

    for name in AT_START_UP:
        (work / name).unlink()
    result = stage.hi("--resume", "--followup", "more")
    assert result.code == 2 and "budget.maxTurns, and it changed while Codex" in result.stderr
    outcomes = {}
    for command, (arguments, _) in USES.items():
        if command == "batch":  # its agents could write this folder, so it would be refused
            stage.env["PYTHONPATH"] = users["PYTHONPATH"].removesuffix(f":{root}/configured")
        result = stage.hi(command, *arguments.split())
        outcomes[command] = result.code, fired()
        if command == "redo":
            assert (work / "seen-2").exists()
        if command == "doctor":
            assert 'PYTHONPATH holds "."' in result.stdout
    assert outcomes == {command: (code, []) for command, (_, code) in USES.items()}
