"""Large rollouts, and many sessions and runs."""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from functools import partial
from unittest import mock

from benchmarks.dashboard import first_page_ratio, write_runs
from benchmarks.rollouts import SESSION_ID, write_rollout
from benchmarks.supervision import DONE, JSON_LOOP
from benchmarks.timing import Row, medians, peak_mb, seconds_of
from hi_codex.integrate.codex_hook import hook_command
from tests.rig.stage import Stage, wait_for

GIGABYTE = 10**9
# The least that exact counts take: each call, result and count of tokens is decoded, and no more.
_DECODING = r"""import re, sys, msgspec
from hi_codex.codex import rollout_records as wire
needed = {"function_call": wire.ToolCall, "token_count": wire.TokenTotals}
if sys.argv[2] == "0.130":
    needed["function_call_output"] = wire.Output
else:
    needed["item_completed"] = wire.ItemCompleted
decoders = {kind.encode(): msgspec.json.Decoder(wire.Record[needed[kind]]) for kind in needed}
kind_in = re.compile(rb'"payload":\{(?:"type":"(\w+))?').search
for line in open(sys.argv[1], "rb", 2**18):
    if decoder := decoders.get(kind_in(line)[1]):
        decoder.decode(line)"""


def _seconds(stage: Stage, *command: str, stdin: bytes = b"") -> float:
    seconds = seconds_of(stage, *command, stdin=stdin)
    assert wait_for(lambda: not stage.processes(), 120)  # a hook's worker must not slow the next
    return seconds


def facts() -> Iterator[Row]:
    for dialect, old in {"0.169": False, "0.130": True}.items():
        with Stage([DONE]) as stage:
            write_rollout(rollout := stage.root / "rollout.jsonl", GIGABYTE, old_dialect=old)
            summary = ("hi-codex", "summary", "--no-model", "--file", str(rollout))
            python = partial(_seconds, stage, sys.executable, "-c")
            ours, least, beside = medians(
                partial(_seconds, stage, *summary),
                partial(python, _DECODING, str(rollout), dialect),
                partial(python, JSON_LOOP, str(rollout)),
                rounds=3,
            )
            what = f"facts from a 1 GB rollout of {dialect}, beside a `json.loads` loop"
            yield Row(what, ours, beside, 0.5)
            yield Row("its peak memory, beside 150 MB", peak_mb(stage, *summary), 150, 1, "MB")
            what = f"a script that only decodes the needed records of {dialect}, beside that loop"
            yield Row(what, least, beside, None)


def hooks() -> Iterator[Row]:
    with Stage([DONE]) as stage:
        (stage.home / ".bashrc").touch()
        for feature in (("auto-summary", "--shell", "bash"), ("handoff",), ("summarize",)):
            assert stage.hi(*feature, "--enable", "--yes").code == 0
        for number in range(10_000):
            day = stage.codex_home / f"sessions/2025/{number % 12 + 1:02}/{number % 28 + 1:02}"
            day.mkdir(parents=True, exist_ok=True)
            (day / f"rollout-{number}.jsonl").write_text("{}\n")
        write_rollout(rollout := stage.root / "rollout.jsonl", GIGABYTE)
        (stage.root / "bin/codex").unlink()
        (stage.root / "bin/codex").symlink_to("/bin/true")  # so that only our share is timed

        def hook(event: str) -> float:
            payload = {
                "hook_event_name": event,
                "session_id": SESSION_ID,
                "prompt": "fix the tests",
            }
            payload["turn_id"] = str(uuid.uuid4())
            payload |= {"transcript_path": str(rollout), "cwd": str(stage.workspace)}
            return _seconds(stage, "sh", "-c", hook_command(), stdin=json.dumps(payload).encode())

        python, prompt, end, wrapped, plain = medians(
            partial(_seconds, stage, sys.executable, "-c", "pass"),
            partial(hook, "UserPromptSubmit"),
            partial(hook, "SessionEnd"),
            partial(_seconds, stage, "bash", "-c", ". ~/.bashrc; codex exec go"),
            partial(_seconds, stage, "bash", "-c", ". ~/.bashrc; command codex exec go"),
            rounds=7,
        )
    beside = "1 GB rollout, 10,000 sessions, beside `python -c pass`"
    yield Row(f"the hook on a prompt, every feature on: {beside}", prompt, python, 3)
    yield Row("the hook at a session's end: the same", end, python, 3)
    yield Row("the bash wrapper's added time: the same", wrapped - plain, python, 3)


def records() -> Iterator[Row]:
    with Stage([DONE]) as many, Stage([DONE]) as few:
        for stage, count in ((many, 10_000), (few, 10)):
            with mock.patch.dict(os.environ, stage.env, clear=True):
                write_runs(count - 1, stage.workspace)
            stage.hi("go")
        for words in (("runs",), ("--resume", "--once")):
            ours, beside = medians(
                *(partial(_seconds, at, "hi-codex", *words) for at in (many, few))
            )
            yield Row(f"`{words[0]}` with 10,000 records, beside 10", ours, beside, 2)


def dashboard() -> Iterator[Row]:
    yield Row("the dashboard's first page with 10,000 runs, beside 100", *first_page_ratio(), 3)
