"""Real Codex does a many-step job while faults of every class land at random moments.

On the way the agent asks a question, has a command approved, ends a turn on a remark, sleeps and
starts a subagent. Each time that hi-codex exits, its outcome must be true.

    python -m benchmarks.chaos [--faults 1000] [--seed 1] [--jobs 2]

The seed fixes which faults come and when, though not how the processes interleave.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from hi_codex.demo.scripted_model import (
    Request,
    Step,
    example_of,
    schema_of,
    usage_limit,
)
from tests.rig.stage import Stage, is_subagent, said, wait_for

GOAL = "Append the numbered steps to work.log"
STEPS = 12
_AUDIT_TOKENS = 1000  # what the scripted model bills unless it is told otherwise
SIDE_CALL_TOKENS = 7  # few, so that they cannot hide a response that was counted twice
SETTINGS = {
    "silenceTimeoutMs": 1500,
    "stallTimeoutMs": 3000,
    "retry": {"retries": 50, "minTimeoutMs": 20, "maxTimeoutMs": 100},
}
FROM_THE_MODEL: dict[str, Callable[[], Step]] = {
    "dropped stream": lambda: {"drop": True},
    "server error": lambda: {"http": 500},
    "overload": lambda: {"http": 503, "body": {"error": {"code": "server_is_overloaded"}}},
    "rate limit": lambda: {"http": 429, "body": {"error": {"code": "rate_limit_exceeded"}}},
    "usage limit": lambda: usage_limit(int(time.time()) + 1),
    "context overflow": lambda: {"fail": "context_length_exceeded"},
    "empty reply": dict,
    "hang": lambda: {"hang": 600},
    "unknown error": lambda: {"http": 400, "body": {"error": {"message": "odd"}}},
    "sign-in": lambda: {"http": 401},
    "billing": lambda: {"fail": "insufficient_quota"},
}
ASKING = ("question", "declared question", "approval")
HABITS = (*ASKING, "remark", "sleep", "subagent")  # each comes once
ESCALATED = {
    "cmd": "sleep 0.3; echo ran >> ~/approved; sleep 0.3",
    "sandbox_permissions": "require_escalated",
}
OUTCOMES = {0: "finished", 1: "failed", 5: "needs_input"}  # by exit code
FINAL = ("sign-in", "billing")  # the run must stop, and is then resumed
FROM_OUTSIDE = ("kill codex", "kill hi-codex", "terminate hi-codex", "channel down")


class Trial:
    """One run, its faults, and what must hold afterwards."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.faults: Counter[str] = Counter()
        self.habits: Counter[str] = Counter()
        self.violations: list[str] = []
        dice, self._dice = random.Random(seed), random.Random(-seed)
        self._due = [dice.sample([*FROM_THE_MODEL], dice.randint(0, 2)) for _ in range(STEPS + 1)]
        for habit in HABITS:
            due = dice.choice(self._due)
            due.insert(dice.randint(0, len(due)), habit)
        self._fork_turns = dice.choice(["all", "none"])
        self._planned: list[Step] = []
        self._question = ""  # the habit whose question the model has heard no answer to
        self._said_done = False
        self._known: set[str] = set()  # steps whose output the model has been shown
        self._down_until = 0.0
        self._approved = False
        self._requests_at_kill = 0
        self._seconds_between_faults = 1.2
        self._stage = Stage(self._model)

    def run(self) -> "Trial":
        with self._stage as stage:
            stage.configure(**SETTINGS)
            stage.env["CODEX_WEBHOOK_URL"] = f"{stage.receiver.url}/hook"
            stage.receiver.answer = lambda _: 503 if time.monotonic() < self._down_until else 200
            stage.narrate = lambda request: {
                "say": json.dumps(example_of(schema_of(request))),
                "tokens": SIDE_CALL_TOKENS,
            }
            self._drive()
            self._down_until = 0
            stage.hi("--resume", "--once")  # the next run sends what the outbox still holds
            self.violations += self._inspect()
        return self

    def _model(self, request: Request) -> Step:
        history = json.dumps(request["input"])
        if is_subagent(request):
            return {"say": "Counted."} if "seq 3" in history else {"run": "sleep 0.5; seq 3"}
        shown = set(re.findall(r"finished step (\d+)", history))
        if GOAL not in "".join(said(request)):
            self.violations.append("a request lacked the goal")
        if self._known - shown and "Compacted:" not in history:
            self.violations.append(f"the session forgot steps {self._known - shown}")
        self._known |= shown
        if self._runs_of_command() > self._approved:
            self.violations.append("a command ran twice, or before it was approved")
        if self._question and _answer_to(self._question) not in history:
            return self._ask(request)
        self._question = ""
        if self._planned:
            return self._planned.pop()
        done = len(self._log())
        if due := self._due[done]:
            if (kind := due.pop()) in HABITS:
                return self._act_out(kind, request)
            self.faults[kind] += 1
            return FROM_THE_MODEL[kind]()
        if done == STEPS:
            self._said_done = True
            return {"say": "Every step is written."}
        return {"run": f"echo {done + 1} >> work.log; seq 100; echo finished step $(({done}+1))"}

    def _act_out(self, habit: str, request: Request) -> Step:
        self.habits[habit] += 1
        match habit:
            case "remark":
                return {"say": "Next I will write a step.", "phase": "commentary"}
            case "sleep":  # for longer than a stall takes
                return {"call": "sleep", "args": {"duration_ms": 4000}}
            case "subagent":
                self._planned.append({"call": "wait_agent", "args": {"timeout_ms": 10_000}})
                task = {"task_name": "count", "message": "Count.", "fork_turns": self._fork_turns}
                return {"call": "spawn_agent", "args": task}
        self._question = habit
        return self._ask(request)

    def _ask(self, request: Request) -> Step:
        text, latest = _wording_of(self._question), request["input"][-2:]
        if self._question == "approval" and ESCALATED["cmd"] not in json.dumps(latest):
            return {"call": "exec_command", "args": ESCALATED}
        if self._question != "question":
            return {"say": f"NEEDS INPUT: {text}"}
        if text in json.dumps(latest) and latest[-1]["type"].endswith("call_output"):
            return {"say": "I will go on once you have chosen."}
        question = {"title": text, "options": ["Yes", "No"]}
        return {"call": "request_user_input_async", "args": {"questions": [question]}}

    def _drive(self) -> None:
        stage, gave_up, answer = self._stage, 0, list[str]()
        for _ in range(200):
            begun = list(stage.home.glob(".local/state/hi-codex/workspaces/*/*"))
            process = stage.start("hi-codex", "--once", "--resume" if begun else GOAL, *answer)
            signalled = self._harass(process)
            result = stage.finish(process, 120)
            self.violations += self._untruths(None if signalled else result.code)
            if result.code == 0:
                return
            asked = result.code == 5 and self._question
            answer = ["--followup", _answer_to(asked)] if asked and asked != "approval" else []
            if asked == "approval":
                self._approve_and_kill()
            gave_up += not (signalled or asked)
            if "Traceback" in result.stderr or gave_up > sum(self.faults[kind] for kind in FINAL):
                self.violations.append(f"exit {result.code}: {result.stderr[-600:]}")
                return
        self.violations.append("never finished")

    def _approve_and_kill(self) -> None:
        """Approve, and kill the resumed run before, during or after the command."""
        self._approved = True
        approving = self._stage.start("hi-codex", "approve", "--yes")
        if self._dice.random() < 0.7:
            self._stage.finish(approving, 60)
        time.sleep(self._dice.uniform(0, 1))
        while victims := self._stage.processes():
            for victim in victims:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(victim, signal.SIGKILL)
        approving.wait()
        self.faults["kill around an approval"] += 1

    def _runs_of_command(self) -> int:
        log = self._stage.home / "approved"
        return len(log.read_text().split()) if log.exists() else 0

    def _untruths(self, code: int | None) -> Iterator[str]:
        """What the record has wrong. A signal leaves no exit code to compare it with."""
        record = self._stage.record()
        outcome, asked = record.get("outcome"), (record.get("question") or {}).get("text")
        truths = {
            None: code is None,
            "stopped": code is None,
            "finished": self._said_done,
            "needs_input": asked == _wording_of(self._question),
            "failed": any(self.faults[kind] for kind in FINAL),
        }
        if not truths.get(outcome) or (code is not None and OUTCOMES.get(code) != outcome):
            yield f"the outcome {outcome} is untrue (exit {code}): {record.get('reason')}"

    def _harass(self, process: subprocess.Popen[bytes]) -> bool:
        """Until hi-codex exits. True if a signal was the cause."""
        # On a slow machine, faults at a fixed rate would let no attempt reach the model.
        is_stuck = len(self._stage.turns) == self._requests_at_kill
        self._seconds_between_faults = self._seconds_between_faults * 1.5 if is_stuck else 1.2
        self._requests_at_kill = len(self._stage.turns)
        for _ in range(200):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(self._dice.expovariate(1 / self._seconds_between_faults))
                break
            fault = self._dice.choice(FROM_OUTSIDE)
            if fault == "channel down":
                self._down_until = time.monotonic() + self._dice.uniform(0.5, 3)
            elif fault == "kill codex":
                if not (victims := self._stage.processes("codex")):
                    continue
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._dice.choice(victims), signal.SIGKILL)
            else:
                process.send_signal(signal.SIGKILL if "kill" in fault else signal.SIGTERM)
            self.faults[fault] += 1
            if fault.endswith("hi-codex"):
                return True
        return False

    def _log(self) -> list[str]:
        log = self._stage.workspace / "work.log"
        return log.read_text().split() if log.exists() else []

    def _inspect(self) -> Iterator[str]:
        stage, record = self._stage, self._stage.record()
        if record["state"] != "COMPLETE" or self._log() != [str(n + 1) for n in range(STEPS)]:
            yield f"{record['state']} with the steps {self._log()}"
        if not wait_for(lambda: not stage.processes(), 10):
            yield f"processes were left: {stage.processes()}"

        decided = [one for one in record["approvals"] if one["decision"]]
        finished, runs = sum(one["exitCode"] == 0 for one in decided), self._runs_of_command()
        if len(decided) != 1 or not finished <= runs <= 1:
            yield f"a command ran {runs} times after {len(decided)} approvals"

        billed: Counter[str] = Counter()
        for line in (line for path in stage.rollouts() for line in path.read_bytes().splitlines()):
            with contextlib.suppress(ValueError):  # torn by a kill
                if (entry := json.loads(line))["type"] == "token_usage_record":
                    billed.update(entry["payload"]["usage"])
        counted, most = record["usage"]["inputTokens"], SIDE_CALL_TOKENS * len(stage.asides)
        most += _AUDIT_TOKENS * len(stage.audits)
        if not 0 <= counted - billed["input_tokens"] <= most:
            yield f"{counted} tokens were counted, and {billed['input_tokens']} billed"

        heard = {notice["id"]: notice for notice in stage.notices()}.values()
        if (endings := sum(notice["type"] == "run.completed" for notice in heard)) != 1:
            yield f"the completion arrived under {endings} ids"
        questions = {one["data"]["question"]["text"] for one in heard if "question" in one["data"]}
        if questions != {_wording_of(habit) for habit in ASKING}:
            yield f"the questions that arrived were {questions}"
        told = "\n".join(one["message"] for one in heard if one["type"] == "summary.ready")
        saved = (stage.workspace / "miruns" / record["id"] / "summary.md").read_text()
        if set(saved.split()) != set(told.split()):
            yield "a saved summary never arrived"
        if "Every step is written." not in told:
            yield "the end was never summarized"
        covered = sum(int(n.replace(",", "")) for n in re.findall(r"([\d,]+) tokens\n", told))
        if covered != billed["total_tokens"]:  # so they neither overlap nor leave a gap
            yield f"the summaries cover {covered} of {billed['total_tokens']} tokens"


def _wording_of(question: str) -> str:
    return f"May I go on after this {question}?"


def _answer_to(question: str) -> str:
    return "The user approved your command" if question == "approval" else f"Yes to the {question}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    seeds, trials = itertools.count(options.seed), list[Trial]()

    def work(_: int) -> None:
        while sum(trial.faults.total() for trial in trials) < options.faults:
            trials.append(trial := Trial(next(seeds)).run())
            verdict = "; ".join(trial.violations) or "ok"
            print(f"seed {trial.seed}: {trial.faults.total()} faults, {verdict}", flush=True)

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(work, range(options.jobs)))
    faults = sum((trial.faults for trial in trials), Counter[str]())
    violations = sum(len(trial.violations) for trial in trials)
    print(", ".join(f"{name} {count}" for name, count in faults.most_common()))
    habits = sum((trial.habits for trial in trials), Counter[str]())
    print(", ".join(f"{name} {count}" for name, count in habits.most_common()))
    print(f"{len(trials)} runs, {faults.total()} faults, {violations} violations")
    return 1 if violations else 0


if __name__ == "__main__":
    raise SystemExit(main())
