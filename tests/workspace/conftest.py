import os
import shutil
import tempfile
from pathlib import Path

import pytest

from hi_codex.process import programs
from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.store import CheckpointStore
from tests.workspace.support import sh, write


@pytest.fixture(autouse=True)
def folder(scratch_home, monkeypatch):
    """A scratch folder with a home in it, outside /tmp, which the agent could write."""
    made = Path(tempfile.mkdtemp(prefix="workspace-", dir="/var/tmp")).resolve()
    (made / "home").mkdir()
    (made / "home/.gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
        '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n'
    )
    for name in list(os.environ):
        if name.startswith("GIT_") or name in ("TMPDIR", "TMP", "TEMP", "EMAIL", "PAGER"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(made / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setattr(programs, "_declared", set())
    yield made
    shutil.rmtree(made)


@pytest.fixture
def work(folder):
    """A repository on `main` with two committed files and a rule that ignores `*.env`."""
    write(folder / "work", {"a.txt": "one\n", "src/b.txt": "two\n", ".gitignore": "*.env\n"})
    sh(folder / "work", "git init -q; git add -A; git commit -qm start")
    return folder / "work"


@pytest.fixture
def store(folder, work):
    return CheckpointStore(folder / "store", work)


@pytest.fixture
def turn(store):
    """`turn(script)` runs the script between two checkpoints and returns their diff."""

    def run(script, store=store):
        before = store.take("run", "start")
        sh(store.workspace, script)
        return Diff(store, before, store.take("run", "end"))

    return run
