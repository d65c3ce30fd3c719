import json
import subprocess
import sys

import psutil
import pytest

from hi_codex.process.keeper import Keeper
from hi_codex.process.keeper_process import Program
from tests.rig.stage import wait_for

AS_ON_MACOS = """
import psutil, subprocess, sys
sys.platform = "darwin"
from hi_codex.process.keeper_main import main
main("mark")
"""


def test_an_orphan_is_ended_where_it_is_not_adopted_and_its_environment_is_hidden(tmp_path):
    command = "env -i setsid sleep 60 & echo $!; sleep 3"
    order = {"command": command, "cwd": str(tmp_path), "env": {}, "stdin": "", "merge_output": True}
    with subprocess.Popen(
        [sys.executable, "-c", AS_ON_MACOS],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as keeper:
        print(json.dumps(order), file=keeper.stdin, flush=True)
        orphan = psutil.Process(int(keeper.stdout.readline()))
        assert "mark 0\n" in keeper.stdout
        assert orphan.ppid() != keeper.pid and not orphan.environ()
    assert wait_for(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE, 10)


@pytest.mark.anyio
async def test_a_waiting_program_that_is_not_used_leaves_no_trace(tmp_path):
    lines, unused = [], "echo old; echo old >&2; touch began; read word && touch obeyed"
    async with Keeper() as keeper:
        await keeper.start_early(Program(unused, str(tmp_path), {}))
        assert wait_for((tmp_path / "began").exists, 30)
        ended = await keeper.run("cat", cwd=tmp_path, env={}, on_lines=lines.extend, stdin="go\n")
    assert ended == (0, "") and [*filter(None, lines)] == [b"go"]
    assert not (tmp_path / "obeyed").exists()
