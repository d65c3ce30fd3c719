"""What supervision adds to a bare `codex exec`."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime

import psutil

from benchmarks.timing import Row, medians, peak_mb, seconds_of
from hi_codex.demo.scripted_model import Request, Step
from tests.rig.stage import Stage, tool_outputs, wait_for
from tests.rig.stand_in import stand_in

BARE = ("codex", "exec", "--json", "go")
OURS = ("hi-codex", "go")
DONE: Step = {"say": "Done."}
JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
# The least that any supervisor on this stack must do before Codex gets the goal.
_STACK = """import subprocess
codex = subprocess.Popen(["codex", "exec", "--json", "-"], stdin=subprocess.PIPE)
import typer, anyio._backends._asyncio, transitions
codex.communicate(b"go")"""
# The least that a masked log of every command takes, with our own decoder and masker.
_MASKED_LOG = """import sys, msgspec
from hi_codex.codex.stream import decode
from hi_codex.masking.masker import Masker
mask = Masker()
for event in map(decode, open(sys.argv[1], "rb")):
    sys.stdout.buffer.write(msgspec.json.encode(mask(getattr(event, "output", event.command))))"""
_SDK = """import { Codex } from "%s/node_modules/@openai/codex-sdk/dist/index.js";
await new Codex({ codexPathOverride: "codex" }).startThread().run("go");"""


def to_first_request(stage: Stage, *command: str) -> Callable[[], float]:
    def measure() -> float:
        began, earlier = time.time(), len(stage.turns)
        seconds_of(stage, *command)
        return float(stage.turns[earlier]["at"] - began)

    return measure


def launch() -> Iterator[Row]:
    commands: list[tuple[str, ...]] = [OURS, BARE, (sys.executable, "-c", _STACK)]
    if prefix := os.environ.get("CODEX_SDK_PREFIX"):
        commands.append(("node", "--input-type=module", "-e", _SDK % prefix))
    with Stage([DONE]) as stage:
        launches = (to_first_request(stage, *one) for one in commands)
        ours, bare, stack, *sdk = medians(*launches, rounds=21)
    yield Row("launch to the first model request, beside bare Codex", ours, bare, 2)
    for seconds in sdk:
        yield Row("the same, beside OpenAI's TypeScript SDK", ours, seconds, None)
    yield Row("a script that only starts Codex and imports our stack: the same", stack, bare, None)


def fifty_steps() -> Iterator[Row]:
    def model(request: Request) -> Step:
        steps = len(tool_outputs(request))
        return {"run": "echo step >> log"} if steps < 50 else DONE

    def ours() -> float:
        began = time.time()
        seconds_of(stage, *OURS)
        return max(post.at for post in stage.receiver.posts if "run.completed" in post.body) - began

    with Stage(model) as stage:
        stage.env["CODEX_WEBHOOK_URL"] = stage.receiver.url
        supervised, bare = medians(ours, lambda: seconds_of(stage, *BARE), rounds=15)
    yield Row("a 50-step turn, to the completion notice, beside bare Codex", supervised, bare, 1.1)


def wake_up() -> Iterator[Row]:
    def ours() -> float:
        stage.turns.clear()
        stage.script = [{"drop": True}, DONE]
        lines = map(json.loads, stage.hi("--json", "go").stdout.splitlines())
        due = next(line["run"]["resumeAt"] for line in lines if line["type"] == "run.retrying")
        return float(stage.turns[1]["at"] - datetime.fromisoformat(due).timestamp())

    with Stage([DONE]) as stage:
        stage.configure(retry={"minTimeoutMs": 700})
        resumed, bare = medians(ours, to_first_request(stage, *BARE))
    yield Row("end of a pause to the next request, beside a bare launch", resumed, bare, 1.2)


def flood() -> Iterator[Row]:
    def lines(count: int) -> Iterator[str]:
        """Yield events that all differ, so that no cache helps more than it would in real work."""
        for number in range(count // 2):
            item = {"id": f"item_{number}", "type": "command_execution", "exit_code": None}
            item |= {"command": f"/bin/bash -lc 'rg -n handler_{number} src'", "status": "started"}
            yield json.dumps({"type": "item.started", "item": item}) + "\n"
            item |= {"aggregated_output": f"src/app.py:{number}:def handler(request):\n" * 8}
            yield json.dumps({"type": "item.completed", "item": {**item, "exit_code": 0}}) + "\n"

    with Stage([DONE]) as stage:
        stage.configure(summary={"mode": "off"})
        events = stage.root / "events.jsonl"
        replay = f"emit('thread.started', thread_id=SESSION); os.system('cat {events}')"
        # A run imports the rest of its code after two seconds, which is no part of the growth.
        stand_in(stage, f"time.sleep(4); {replay}; finish()")
        peaks = []
        for count in (20_000, 200_000):
            with events.open("w") as file:
                file.writelines(lines(count))
            peaks.append(peak_mb(stage, *OURS))
        stand_in(stage, f"{replay}; finish()")
        ours, least, loop = medians(
            lambda: seconds_of(stage, *OURS),
            lambda: seconds_of(stage, sys.executable, "-c", _MASKED_LOG, str(events)),
            lambda: seconds_of(stage, sys.executable, "-c", JSON_LOOP, str(events)),
            rounds=3,
        )
    yield Row("200,000 stream events, beside a `json.loads` loop", ours, loop, 10)
    yield Row("a script that only decodes, masks and writes them: the same", least, loop, None)
    yield Row("peak memory at 200,000 events, beside 20,000", peaks[1], peaks[0], 1.1, "MB")


def at_rest() -> Iterator[Row]:
    with Stage([{"run": "true"}, {"hang": 600}]) as stage:
        stage.env["CODEX_WEBHOOK_URL"] = stage.receiver.url
        supervisor = psutil.Process(stage.start(*OURS).pid)
        assert wait_for(lambda: len(stage.turns) == 2, 30)
        time.sleep(3)
        both = [supervisor, *supervisor.children()]  # it and its keeper
        before = sum(sum(one.cpu_times()[:2]) for one in both)
        time.sleep(30)
        share = (sum(sum(one.cpu_times()[:2]) for one in both) - before) / 30
        own, keeper = (one.memory_info().rss / 2**20 for one in both)
    yield Row("the supervisor at rest with a webhook: resident, beside 60 MB", own, 60, 1, "MB")
    yield Row("the same with its keeper process", own + keeper, 60, None, "MB")
    yield Row("their share of a core, beside 0.5%", 100 * share, 0.5, 1, "%")
