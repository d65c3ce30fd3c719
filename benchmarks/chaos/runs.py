"""A run, in which the agent also does everything that could be taken for an ending or a stall.

It asks questions, has a command approved, ends a turn on a remark, sleeps, starts a subagent and
claims to be done too early. Each time that hi-codex exits, its outcome must be true.
"""

import contextlib
import json
import re
import time
from collections import Counter
from collections.abc import Iterator

from benchmarks.chaos.steps import DONE, FINAL, Steps
from benchmarks.chaos.trial import ON_HI_CODEX, SIDE_CALL_TOKENS, Trial
from hi_codex.demo.scripted_model import Request, Step
from tests.rig.stage import is_subagent, said, wait_for

GOAL = "Append the numbered steps to work.txt"
_AUDIT_TOKENS = 1000  # what the scripted model bills unless it is told otherwise
ASKING = ("question", "declared question", "approval")
HABITS = (*ASKING, "remark", "sleep", "subagent")  # each comes once
ESCALATED = {
    "cmd": "sleep 0.3; echo ran >> ~/approved; sleep 0.3",
    "sandbox_permissions": "require_escalated",
}
OUTCOMES = {0: "finished", 1: "failed", 5: "needs_input"}  # by exit code


class RunTrial(Trial):
    def __init__(self, seed: int, steps: int = 12) -> None:
        super().__init__(seed)
        self._job = Steps("work.txt", steps, self.dice, (*ON_HI_CODEX, "kill codex"))
        self.jobs.append(self._job)
        for habit in HABITS:
            due = self.dice.choice(self._job.due)
            due.insert(self.dice.randint(0, len(due)), habit)
        self._fork_turns = self.dice.choice(["all", "none"])
        self._planned: list[Step] = []
        self._question = ""  # the habit whose question the model has heard no answer to
        self._known: set[str] = set()  # steps whose output the model has been shown
        self._approved = False

    def play(self) -> None:
        self.stage.judge = lambda request: self.audit(request, self._job, self.stage.workspace)
        if self._drive():
            self.mend_channel()
            self.stage.hi("--resume", "--once")  # the next run sends what the outbox still holds
            self.await_quiet()
            self.violations += self._inspect()

    def answer(self, request: Request) -> Step:
        history = json.dumps(request["input"])
        if is_subagent(request):
            return {"say": "Counted."} if "seq 3" in history else {"run": "sleep 0.5; seq 3"}
        shown = set(re.findall(r"finished step (\d+)", history))
        self.expect(GOAL in "".join(said(request)), "a request lacked the goal")
        self.expect(self._known <= shown or "Compacted:" in history, "the session forgot steps")
        self._known |= shown
        is_allowed = self._runs_of_command() <= self._approved
        self.expect(is_allowed, "a command ran twice, or before it was approved")
        if self._question and _answer_to(self._question) not in history:
            return self._ask(request)
        self._question = ""
        if self._planned:
            return self._planned.pop()
        done = self._job.done_in(self.stage.workspace)
        if due := self._job.due[done]:
            kind = due.pop()
            return self._act_out(kind, request) if kind in HABITS else self.model_fault(kind)
        return self._job.next_step(done, history)

    def _act_out(self, habit: str, request: Request) -> Step:
        self.habits[habit] += 1
        match habit:
            case "remark":
                return {"say": "Next I will write a step.", "phase": "commentary"}
            case "sleep":  # for longer than a stall takes
                return {"call": "sleep", "args": {"duration_ms": 5000}}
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

    def _drive(self) -> bool:
        """Start, resume and answer the run, and say whether it came to its end."""
        gave_up, answer = 0, list[str]()
        for _ in range(200):
            begun = any(self.stage.home.glob(".local/state/hi-codex/workspaces/*/*"))
            result, signalled = self.supervise("--once", "--resume" if begun else GOAL, *answer)
            self.violations += self._untruths(None if signalled else result.code)
            if result.code == 0:
                return True
            asked = result.code == 5 and self._question
            answer = ["--followup", _answer_to(asked)] if asked and asked != "approval" else []
            if asked == "approval":
                self._approve_and_kill()
            gave_up += not (signalled or asked)
            if gave_up > sum(self.faults[kind] for kind in FINAL):
                return self.expect(False, f"exit {result.code}: {result.stderr[-600:]}")
        return self.expect(False, "never finished")

    def _approve_and_kill(self) -> None:
        """Approve, and kill all that runs before, during or after the command."""
        self._approved = True
        approving = self.stage.start("hi-codex", "approve", "--yes")
        if self.dice.random() < 0.6:
            self.stage.finish(approving, 60)
            wait_for(lambda: self._runs_of_command() or not self.stage.processes(), 30, 0.1)
        time.sleep(self.dice.uniform(0, 1))
        has_landed = False
        while self.stage.kill():
            has_landed = True
        approving.wait()
        self.faults["kill around an approval"] += has_landed

    def _runs_of_command(self) -> int:
        log = self.stage.home / "approved"
        return len(log.read_text().split()) if log.exists() else 0

    def _untruths(self, code: int | None) -> Iterator[str]:
        """What the record has wrong. A signal leaves no exit code to compare it with."""
        record = self.stage.record()
        outcome, asked = record.get("outcome"), (record.get("question") or {}).get("text")
        truths = {
            None: code is None,
            "stopped": code is None,
            "finished": self._job.is_met,
            "needs_input": asked == _wording_of(self._question),
            "failed": any(self.faults[kind] for kind in FINAL),
        }
        if not truths.get(outcome) or (code is not None and OUTCOMES.get(code) != outcome):
            yield f"the outcome {outcome} is untrue (exit {code}): {record.get('reason')}"

    def _inspect(self) -> Iterator[str]:
        stage, record = self.stage, self.stage.record()
        written = (stage.workspace / self._job.file).read_text()
        if record["state"] != "COMPLETE" or written != self._job.whole:
            yield f"{record['state']} with the steps {written.split()}"
        if (record["audit"] or {}).get("verdict") != "met":
            yield f"the record's audit is {record['audit']}"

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
        if DONE not in told:
            yield "the end was never summarized"
        covered = sum(int(n.replace(",", "")) for n in re.findall(r"([\d,]+) tokens\n", told))
        if covered != billed["total_tokens"]:  # so they neither overlap nor leave a gap
            yield f"the summaries cover {covered} of {billed['total_tokens']} tokens"


def _wording_of(question: str) -> str:
    return f"May I go on after this {question}?"


def _answer_to(question: str) -> str:
    return "The user approved your command" if question == "approval" else f"Yes to the {question}."
