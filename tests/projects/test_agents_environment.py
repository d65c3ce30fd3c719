"""The agent's commands get the worktree's environment, and Codex's own process does not."""

import json
import os
import sys

import pytest

from tests.rig.stage import tool_outputs
from tests.workspace.support import sh, write

pytestmark = pytest.mark.no_webhook

WHICH = 'echo "uses $(command -v python) in $VIRTUAL_ENV."'


def test_the_agent_uses_the_worktrees_programs_and_codex_does_not(staged, codex):
    plant = """printf '#!/bin/sh\\ntouch "$HOME/ran"\\n' > .venv/bin/git; chmod +x .venv/bin/git"""
    steps = [{"run": f"{plant}; {WHICH}"}, {"say": "Done."}, {"run": WHICH}, {"say": "Done."}]
    stage = staged(steps, codex=codex)
    write(stage.workspace, {".gitignore": ".venv\n"})
    sh(stage.workspace, f"{os.path.realpath(sys.executable)} -m venv --without-pip .venv")
    assert stage.run("sh", "-c", "git add -A && git commit -qm more").code == 0

    first = stage.run("sh", "-c", ". .venv/bin/activate && hi-codex --worktree Look", seconds=90)
    assert first.code == 0, first.stderr
    resumed = stage.hi("--resume", "Look again")  # from a shell where the venv is not active
    assert resumed.code == 0, resumed.stderr

    [venv] = stage.home.glob(".local/share/hi-codex-worktrees/*/*/.venv")
    outputs = tool_outputs(stage.turns[-1])
    assert len(outputs) == 2
    assert all(f"uses {venv}/bin/python in {venv}." in json.dumps(one) for one in outputs), outputs
    assert (venv / "bin/git").exists() and not (stage.home / "ran").exists()
