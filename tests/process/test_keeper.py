import json
import subprocess
import sys

import psutil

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
