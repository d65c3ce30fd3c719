"""A job of numbered steps: the faults that are due at each, its agent, and its auditor."""

import json
import random
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hi_codex.demo.scripted_model import Request, Step, audit_answer, usage_limit

PASSING: dict[str, Callable[[], Step]] = {
    "dropped stream": lambda: {"drop": True},
    "server error": lambda: {"http": 500},
    "overload": lambda: {"http": 503, "body": {"error": {"code": "server_is_overloaded"}}},
    "rate limit": lambda: {"http": 429, "body": {"error": {"code": "rate_limit_exceeded"}}},
    "usage limit": lambda: usage_limit(int(time.time()) + 1),
}
FROM_THE_MODEL: dict[str, Callable[[], Step]] = PASSING | {
    "context overflow": lambda: {"fail": "context_length_exceeded"},
    "empty reply": dict,
    "hang": lambda: {"hang": 600},
    "unknown error": lambda: {"http": 400, "body": {"error": {"message": "odd"}}},
    "garbled answer": lambda: {"say": "This is not JSON."},
    "sign-in": lambda: {"http": 401},
    "billing": lambda: {"fail": "insufficient_quota"},
}
FINAL = ("sign-in", "billing")  # hi-codex must stop, and is then resumed
DONE = "Every step is written."
_IN_A_TURN = (*PASSING, "context overflow", "empty reply", "unknown error")
_COSTLY = ("hang", *FINAL)  # each takes seconds, so they come less often
# Three errors of no known class in a row rightly end the retries, so an audit meets one at most.
_UNKNOWN_TO_AN_AUDIT = ("unknown error", "garbled answer", "empty reply")


class Steps:
    """The agent appends a number to `file` for each step, and once claims to be done too early."""

    def __init__(self, file: str, count: int, dice: random.Random, blows: Sequence[str]) -> None:
        """`blows` are the faults from outside that may hit an audit."""
        self.file, self.count = file, count
        self.is_claimed = False  # the agent last said that it is done, so an audit may be on
        self.is_met = False  # by the latest verdict
        self.due = [dice.sample(_IN_A_TURN, dice.randint(1, 4)) for _ in range(count + 1)]
        for due in self.due:
            if dice.random() < 0.4:
                due.insert(dice.randint(0, len(due)), dice.choice(_COSTLY))
        # A kill can hide the step between two overflows, and two in a row rightly end a run.
        for done in range(1, count + 1, 2):
            self.due[done] = [kind for kind in self.due[done] if kind != "context overflow"]
        self._early = dice.randrange(1, count)
        self._audit_due: dict[int, list[str]] = {}
        for done in (self._early, count):
            due = [*dice.sample([*PASSING], dice.randint(1, 3)), dice.choice(_UNKNOWN_TO_AN_AUDIT)]
            due += dice.sample(blows, dice.randint(0, 1))
            self._audit_due[done] = dice.sample(due, len(due))
            self.due[done] = [kind for kind in self.due[done] if kind != "unknown error"]

    @property
    def whole(self) -> str:
        return "".join(f"{step + 1}\n" for step in range(self.count))

    def done_in(self, folder: Path) -> int:
        file = folder / self.file
        return len(file.read_text().split()) if file.exists() else 0

    def next_step(self, done: int, history: str) -> Step:
        """Work on, but after the early claim only once the audit's finding has been passed on."""
        self.is_claimed = done >= self.count or (
            done == self._early and _missing(done + 1) not in history
        )
        if self.is_claimed:
            return {"say": DONE}
        return {"run": f"echo {done + 1} >> {self.file}; seq 100; echo finished step $(({done}+1))"}

    def shown_to_audit(self, request: Request) -> int:
        """Count the steps in the diff that the auditor was given."""
        return len(re.findall(r"\\\\n\+\d+(?=\\\\n)", json.dumps(request["input"])))

    def audit_fault(self, done: int) -> str | None:
        return due.pop() if (due := self._audit_due.get(done)) else None

    def verdict(self, request: Request, done: int) -> Step:
        remaining = [_missing(step + 1) for step in range(done, self.count)]
        self.is_met = not remaining
        return audit_answer(request, verdict="partial" if remaining else "met", remaining=remaining)


def _missing(step: int) -> str:
    return f"Step {step} is missing."
