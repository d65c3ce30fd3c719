import os
import shutil
import tempfile
from pathlib import Path

import pytest

from hi_codex.process import programs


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
