"""What differs on macOS and Windows, as far as it can be shown on Linux."""

import sys

from hi_codex.paths import spelled_as_stored
from hi_codex.process.programs import find_program
from tests.workspace.conftest import folder  # noqa: F401 (a fixture)
from tests.workspace.support import program


def test_a_path_is_spelled_as_the_disk_has_it(tmp_path):
    for name in ("Caf\u00e9/App", "Caf\u00e9/app"):
        (tmp_path / name).mkdir(parents=True)
    typed = tmp_path / "CAFE\u0301/app/New"
    assert spelled_as_stored(typed) == tmp_path / "Caf\u00e9/app/New"


def test_on_windows_a_program_is_found_by_its_extension(folder, monkeypatch):  # noqa: F811
    program(folder / "bin/codex")  # npm puts a script for sh beside the one for Windows
    wanted = program(folder / "bin/codex.CMD")
    monkeypatch.setenv("PATH", str(wanted.parent))
    monkeypatch.setenv("PATHEXT", ".EXE;.CMD")
    monkeypatch.setattr("hi_codex.process.programs.sys", type(sys)("sys"))
    monkeypatch.setattr("hi_codex.process.programs.sys.platform", "win32", raising=False)
    assert find_program("codex", folder / "work") == str(wanted)
