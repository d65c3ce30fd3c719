import os
from pathlib import Path

import pytest

from hi_codex.process import programs
from hi_codex.process.programs import declare_writable, find_program, safe_environment
from tests.workspace.support import program, sh

# What is laid out beside work/bin/git, and the entry that then comes first on PATH.
REACHABLE = {
    "the workspace": ("", "{folder}/work/bin"),
    "a relative entry": ("", "bin"),
    "an empty entry": ("cp work/bin/git work", ""),
    "a way round": ("", "{folder}/safe/../work/bin"),
    "a linked folder": ("ln -s work/bin link", "{folder}/link"),
    "a linked program": ("mkdir own; ln -s ../work/bin/git own/git", "{folder}/own"),
    "a link that passes through": ("ln -s ../safe work/out; ln -s work/out link", "{folder}/link"),
    "a folder that is not there yet": ("", "{folder}/work/.venv/bin"),
    "a loop of links": ("ln -s link link", "{folder}/link"),
    "an added folder": ("cp -r work/bin added", "{folder}/added"),
    "a configured root": ("cp -r work/bin configured", "{folder}/configured"),
    "TMPDIR": ("cp -r work/bin temporary", "{folder}/temporary"),
    "/tmp": ("", "/tmp/bin"),
}


@pytest.mark.parametrize(("layout", "entry"), REACHABLE.values(), ids=REACHABLE)
def test_a_program_that_the_agent_can_replace_is_passed_over(folder, monkeypatch, layout, entry):
    work, safe = folder / "work", program(folder / "safe/git")
    program(work / "bin/git")
    sh(folder, layout)
    declare_writable(
        work, added_folders=[folder / "added"], configured_roots=[folder / "configured"]
    )
    monkeypatch.chdir(work)
    monkeypatch.setenv("TMPDIR", str(folder / "temporary"))
    monkeypatch.setenv("PATH", f"{entry.format(folder=folder)}:{safe.parent}")
    assert find_program("git", work) == str(safe)
    assert safe_path(work) == str(safe.parent)


def safe_path(workspace):
    return safe_environment(workspace)["PATH"]


def test_the_repository_around_a_workspace_counts_unless_it_is_the_home(folder, monkeypatch):
    home = folder / "home"
    sh(home, "mkdir -p .git notes project/.git project/part")
    monkeypatch.setenv("PATH", f"{home}/project/bin:{home}/bin")
    assert safe_path(home / "project/part") == f"{home}/bin"
    assert safe_path(home / "notes") == os.environ["PATH"]


def test_a_neighbour_with_a_longer_name_is_not_the_workspace(folder, monkeypatch):
    tool = program(folder / "work-tools/git")
    monkeypatch.setenv("PATH", str(tool.parent))
    assert find_program("git", folder / "work") == str(tool)


def test_with_nothing_safe_path_does_not_become_the_current_folder(folder, monkeypatch):
    tool = program(folder / "work/git")
    monkeypatch.setenv("PATH", str(tool.parent))
    assert find_program("git", tool.parent) is None
    assert find_program(str(tool), tool.parent) is None
    assert safe_path(tool.parent) == os.devnull


def test_loaders_and_interpreters_are_not_pointed_at_the_workspace(folder):
    work = folder / "work"
    inherited = {
        "LD_LIBRARY_PATH": f":/usr/lib:{work}/lib",
        "PYTHONPATH": ".",
        "NODE_OPTIONS": "--require ./setup.js",
        "SSH_ASKPASS": "/usr/bin/ask",
        "PROJECT": str(work),
    }
    kept = safe_environment(work, inherited=inherited)
    assert {name: kept[name] for name in inherited if name in kept} == {
        "LD_LIBRARY_PATH": "/usr/lib",
        "SSH_ASKPASS": "/usr/bin/ask",
        "PROJECT": str(work),
    }


def test_a_folder_of_worktrees_is_declared_once_and_covers_each_of_them(tmp_path):
    folder = Path("/srv/worktrees")
    programs.declare_worktrees(folder)
    programs.declare_writable(
        folder / "one", added_folders=[Path("/srv/added")], configured_roots=[]
    )
    assert programs._declared == {folder, Path("/srv/added")}
    assert programs.WritableFolders.around(tmp_path).reach(folder / "one/bin/git")
