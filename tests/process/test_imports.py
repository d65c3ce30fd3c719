"""Which modules and programs we take when the environment points into the workspace."""

import os
import subprocess
import sys

import pytest

from hi_codex.codex.flags import Flag
from hi_codex.codex.program import codex_command, find_codex
from hi_codex.codex.writable import distrust_writable
from hi_codex.config.load import Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.process import programs
from hi_codex.process.agent_folders import own_program
from tests.workspace.conftest import folder  # noqa: F401 (a fixture)
from tests.workspace.support import program


@pytest.fixture
def work(folder, monkeypatch):  # noqa: F811
    (made := folder / "work").mkdir()
    monkeypatch.chdir(folder / "home")
    return made


def python(work, *words, **variables):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=work,
        env=os.environ | variables,
        input="{}",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "words",
    [("-m", "hi_codex", "config", "show"), ("-P", "-m", "hi_codex", "hook")],
    ids=["from the workspace", "the hook line of release 0.1.0"],
)
def test_our_program_imports_nothing_from_the_workspace(work, words):
    for name in ("json", "typer", "dataclasses", "shutil", "_winapi"):
        (work / f"{name}.py").write_text("print('PLANTED')")
    output = python(work, *words, PYTHONPATH=".", CI="")  # under CI a hook says nothing
    assert output and "PLANTED" not in output


def test_a_library_guards_its_own_imports_and_leaves_its_callers_alone(work):
    for name in ("psutil", "callers_own", "optional"):
        (work / f"{name}.py").write_text("print('loaded', __name__)")
    script = """
from hi_codex.process.keeper_main import family
from hi_codex.process.library_imports import guarding_our_imports
from hi_codex.process.python import helper_command
import os, sys
before = sys.path[:]
with guarding_our_imports():
    family(os.getpid(), "mark")  # imports psutil
    import callers_own
    try:
        exec("import optional", {"__name__": "hi_codex.late"})
    except ModuleNotFoundError:
        print("refused")
assert sys.path == before and os.getcwd() not in str(helper_command("any"))
"""
    assert python(work, "-c", script, PYTHONPATH=str(work)) == "loaded callers_own\nrefused\n"


def test_a_later_command_remembers_the_folders_that_a_run_added(work, monkeypatch):
    names = ("added", "by_flag", "in_file", "in_project", "users")
    folders = {name: program(work.parent / name / "tool").parent for name in names}
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders.values())))
    monkeypatch.setenv("CODEX_HOME", str(work.parent / "home"))
    setting = "sandbox_workspace_write.writable_roots = ['{}']".format
    (work.parent / "home/config.toml").write_text(setting(folders["in_file"]))
    (work / ".codex").mkdir()
    (work / ".codex/config.toml").write_text(setting(folders["in_project"]))
    flags = [Flag("--add-dir", str(folders["added"])), Flag("--config", setting("../by_flag"))]
    distrust_writable(Settings(work), flags)

    monkeypatch.setattr(programs, "_declared", set())
    assert own_program("tool") == str(folders["added"] / "tool")
    load_settings(work)
    assert own_program("tool") == str(folders["users"] / "tool")


def test_codex_and_its_node_come_from_outside_the_workspace(work, monkeypatch):
    users = work.parent / "home/bin"
    for name in ("codex", "node", "other-codex"):
        program(work / "bin" / name)
    program(users / "codex").write_text("#!/usr/bin/env node\n")
    monkeypatch.setenv("PATH", f"{work}/bin:{users}")
    with pytest.raises(HiCodexError, match="needs `node`"):
        find_codex(load_settings(work))
    program(users / "node")
    assert codex_command(find_codex(load_settings(work))) == [f"{users}/node", f"{users}/codex"]

    monkeypatch.setenv("CODEX_BIN", "other-codex")
    with pytest.raises(HiCodexError, match="which the agent could replace"):
        find_codex(load_settings(work))
    monkeypatch.setenv("CODEX_BIN", f"{work}/bin/codex")
    assert find_codex(load_settings(work)) == f"{work}/bin/codex"
