"""A batch, which is resumed until it is done and then landed. Each task must count exactly once."""

import json
import re
from collections import defaultdict
from pathlib import Path

from benchmarks.chaos.landings import land
from benchmarks.chaos.steps import FINAL, Steps
from benchmarks.chaos.trial import ON_HI_CODEX, Trial
from hi_codex.demo.scripted_model import Request, Step


class BatchTrial(Trial):
    def __init__(self, seed: int, tasks: int = 4) -> None:
        super().__init__(seed)
        self.jobs += [Steps(f"task{n + 1}.txt", 2, self.dice, ON_HI_CODEX) for n in range(tasks)]
        self._folders: dict[str, Path] = {}  # each task's latest worktree, by its file
        self._sessions: defaultdict[str, set[str]] = defaultdict(set)  # those that did a step
        self._merged: set[str] = set()
        self._outage_at, self._refusals = self.dice.randrange(10 * tasks), self.dice.randint(3, 6)

    def answer(self, request: Request) -> Step:
        history = json.dumps(request["input"])
        job, first = self._job_of(request), self.jobs[0]
        folder = self._folders[job.file] = Path(re.findall(r"<cwd>(.*?)</cwd>", history)[-1])
        self.expect(job.file not in self._merged, f"{job.file} was worked on after its merge")
        if job is self.jobs[-1]:
            self.expect(first.done_in(folder) == first.count, "a task began before its dependency")
        if self._is_out():
            return self.model_fault("overload", " in an outage")
        if due := job.due[done := job.done_in(folder)]:
            return self.model_fault(due.pop())
        self._sessions[job.file].add(request["prompt_cache_key"])
        return job.next_step(done, history)

    def play(self) -> None:
        stage = self.stage
        stage.judge = self._judge
        lines = [
            f"- [ ] T{n + 1:03} Do it\n  Append to {job.file}." for n, job in enumerate(self.jobs)
        ]
        lines[-1] = lines[-1].replace("Do it", "Do it (depends on T001)")
        (stage.workspace / "plan.md").write_text(plan := "\n".join(lines) + "\n")
        self.git("add", "-A")
        self.git("commit", "-qm", "plan")
        if self._drive():
            self._inspect()
            land(self, {job.file: job.whole for job in self.jobs})
            ticked = (stage.workspace / "plan.md").read_text()
            self.expect(ticked == plan.replace("[ ]", "[x]"), f"the landed plan is {ticked!r}")

    def _is_out(self) -> bool:
        """Say whether the service is in its outage, which lasts for a number of requests."""
        return 0 <= len(self.stage.model.requests) - self._outage_at < self._refusals

    def _job_of(self, request: Request) -> Steps:
        named = re.search(r"Append to (task\d+\.txt)", json.dumps(request["input"]))
        assert named, "a request lacked the goal"
        return next(job for job in self.jobs if job.file == named[1])

    def _judge(self, request: Request) -> Step:
        if self._is_out():
            return self.model_fault("overload", " in an outage")
        job = self._job_of(request)
        return self.audit(request, job, self._folders[job.file])

    def _drive(self) -> bool:
        """Start and resume the batch, and say whether it came to its end."""
        gave_up, start = 0, ("plan.md", "-j", "3", "--until", "true")
        for _ in range(200):
            begun = any(self.stage.home.glob(".local/state/hi-codex/workspaces/*/batch*/*"))
            result, signalled = self.supervise("batch", *(["--resume"] if begun else start))
            merged = self._files_on_branch()
            self.expect(self._merged <= merged, "a merged task was lost")
            self._merged = merged
            for job in self.jobs:
                self.expect(job.is_met or job.file not in merged, "unfinished work was merged")
            if result.code == 0:
                return True
            gave_up += not signalled
            if gave_up > sum(self.faults[kind] for kind in FINAL):
                said = (result.stderr + result.stdout)[-800:]
                return self.expect(False, f"exit {result.code}: {said}")
        return self.expect(False, "never finished")

    def _branch(self) -> str:
        return self.git(
            "for-each-ref", "--format=%(refname)", "refs/heads/hi-codex/batch-*"
        ).strip()

    def _files_on_branch(self) -> set[str]:
        return {*self.git("ls-tree", "--name-only", self._branch() or "HEAD").split()}

    def _inspect(self) -> None:
        self.mend_channel()
        self.await_quiet()
        shown = json.loads(self.stage.hi("show", "--json").stdout)
        states = [task["state"] for task in shown["tasks"]]
        self.expect(states == ["done"] * len(self.jobs), f"it exited 0 with the tasks {states}")
        branch = self._branch()
        added = self.git("log", "--format=", "--name-only", "--diff-filter=A", branch).split()
        for job in self.jobs:
            merges, sessions = added.count(job.file), len(self._sessions[job.file])
            self.expect(merges == 1, f"{job.file} was merged {merges} times")
            self.expect(sessions == 1, f"{job.file} was written by {sessions} sessions")
        worktrees = self.git("worktree", "list").splitlines()
        self.expect(len(worktrees) == 1, f"worktrees were left: {worktrees[1:]}")
        branches = self.git("branch").splitlines()
        self.expect(len(branches) == 2, f"branches were left: {branches}")
