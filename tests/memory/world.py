"""A project with written sessions, for what takes too many of them, or too many days, to stage."""

import re
import subprocess
import time
import uuid

import anyio

from hi_codex.cli.recaps.learn import answer
from hi_codex.config.load import load_settings
from hi_codex.memory.store import Store, pages_folder
from tests.recap.records import append, command, event, meta, patched, user


def missing(tool, arguments=""):
    script = f"{tool} {arguments}".strip()
    return command(script, 127, f"/bin/bash: line 1: {tool}: command not found\n")


def stand_in(tool, other):
    """A lesson about this machine."""
    return missing(tool, "app.txt") + command(f"{other} app.txt")


def worked_around(script):
    """A lesson about the project."""
    return command(script, 2, "error: --env is required") + command(f"{script} --env dev")


def mended(script, file="app.py"):
    """A test that goes from red to green."""
    failure = command(script, 1, "AssertionError: wrong total")
    return failure + patched(file, "update") + command(script)


def counted_lines(report):
    return [line for line in report.splitlines() if not re.match(r">|\d+\. ", line)]


def go_ahead(reply):
    return re.search(r"To go ahead, send: `(.*)`", reply)[1]


class World:
    def __init__(self, project, home):
        self.project, self.home = project, home
        self.rules, self.memory_file = home / ".codex/AGENTS.md", project / "AGENTS.md"
        self.memories = project / ".agents/memories/hi-codex-lessons.md"
        self.harvests = pages_folder()
        project.mkdir()
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        (project / "codex-agent.json").write_text('{"summary": {"mode": "facts"}}')
        self.git("init", "-q")

    @property
    def ledger(self):
        return Store().read()

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.project, text=True)

    def session(self, *records, days_ago=0, request="Mend the build"):
        self.latest = str(uuid.uuid4())
        self.rollout = self.home / f".codex/sessions/2026/01/01/rollout-x-{self.latest}.jsonl"
        opening = meta(self.latest, self.project) + user(request)
        self.go_on(opening, *records, days_ago=days_ago)
        return self.latest

    def go_on(self, *records, days_ago=0):
        moment = time.time() - days_ago * 86_400
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) + f"{moment % 1:f}"[1:]
        lines = b"".join([*records, event("task_complete")])
        append(self.rollout, re.sub(rb'(?<="timestamp":")[^Z]*', stamp.encode(), lines))

    def learn(self, *records, **options):
        return self.ask("summarize", self.session(*records, **options))

    def ask(self, line, session=None):
        return anyio.run(answer, line, load_settings(self.project), session)

    def agree(self, line):
        return self.ask(go_ahead(self.ask(line)))

    def make_rule(self, tool, days_ago=0):
        for _ in range(3):
            self.learn(missing(tool), days_ago=days_ago)
        return self.agree("summarize deep write")
