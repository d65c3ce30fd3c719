"""Codex starts before its message is ready, and that must change nothing else."""

import shlex

import pytest

from tests.rig.stage import find_codex, said, wait_for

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
