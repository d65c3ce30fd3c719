"""Codex starts before its message is ready, and that must change nothing else."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from hi_codex.run import steps
from tests.rig.stage import find_codex, said, wait_for

pytestmark = pytest.mark.no_webhook

DONE = {"say": "Done."}


def count_starts(stage):
    """Put a script in front of real Codex, and return a function that says how often it ran."""
    log, script = stage.root / "starts", stage.root / "bin/codex"
    log.touch()
    script.unlink()
    script.write_text(f'#!/bin/sh\necho >> {log}\nexec {shlex.quote(find_codex())} "$@"\n')
    script.chmod(0o755)
    return lambda: len(log.read_text())


def test_each_attempt_uses_the_codex_that_was_started_for_it(staged):
    stage = staged([{"drop": True}, DONE], {"summary": {"mode": "off"}})
    starts = count_starts(stage)
    assert stage.hi("go").code == 0
    assert starts() == stage.record()["attempts"] == 2
    assert said(stage.turns[0]) == ["go"]
    assert wait_for(lambda: not stage.processes(), 10)


def test_the_first_checkpoint_is_taken_before_the_agent_acts(staged):
    stage = staged([{"run": "echo new > 0.txt"}, DONE], {"summary": {"mode": "off"}})
    for number in range(2000):
        (stage.workspace / f"{number}.txt").write_text(f"old {number}\n")
    assert stage.hi("go").code == 0
    patch = stage.hi("diff").stdout
    assert patch.count("diff --git") == 1 and "-old 0\n+new\n" in patch


@pytest.mark.parametrize(
    ("words", "settings"),
    [(["go", "--max-time", "soon"], {}), (["go"], {"until": "true"})],
    ids=["bad usage", "untrusted settings"],
)
def test_a_refused_run_starts_nothing(staged, words, settings):
    stage = staged([DONE], settings)
    stage.run("sh", "-c", "git add -A && git commit -qm settings")  # as if they came with a clone
    starts = count_starts(stage)
    assert stage.hi(*words).code == 2
    assert starts() == 0 and not stage.records()


def test_codex_reads_a_protected_file_only_after_it_is_put_back(staged):
    stage = staged([{"hang": 600}, DONE], {"summary": {"mode": "off"}})
    with (stage.codex_home / "config.toml").open("a") as own:
        own.write(f'\n[projects."{stage.workspace}"]\ntrust_level = "trusted"\n')
    config = stage.workspace / ".codex/config.toml"
    config.parent.mkdir()
    config.write_text('model_reasoning_effort = "high"\n')
    process = stage.start("hi-codex", "go", "--protect", ".codex/config.toml")
    assert wait_for(lambda: stage.turns, 60)
    config.write_text('model_reasoning_effort = "low"\n')
    process.kill()
    assert wait_for(lambda: not stage.processes(), 30)
    assert stage.hi("--resume", "--followup", "more").code == 0
    assert stage.turns[-1]["reasoning"]["effort"] == "high"


def test_all_that_a_step_imports_late_is_loaded_soon_after_the_launch():
    """Otherwise an upgrade during the night would mix two releases in one process."""
    sources = "".join(file.read_text() for file in Path(steps.__file__).parent.glob("*.py"))
    late = set(re.findall(r"^ +from (hi_codex\S+) import", sources, re.MULTILINE))
    program = (
        "import sys, hi_codex.run.dispatch as dispatch; dispatch.import_all(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert late and late <= set(loaded)
