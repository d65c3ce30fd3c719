"""Real runs that end in every way, side by side on one scripted model."""

import json
import signal
import time
from collections import Counter

from tests.control.support import HANG, HOSTILE, PATIENCE, eventually
from tests.rig.stage import said, tool_outputs

QUESTION, OPTIONS = "Which <b>language</b> should it greet in?", ["English", "French, 法语"]
ASK = {
    "call": "request_user_input_async",
    "args": {"questions": [{"title": QUESTION, "options": OPTIONS}]},
}
KEY = "only-the-run-has-this"
REFUSED = {
    "call": "exec_command",
    "args": {"cmd": "touch ~/x", "sandbox_permissions": "require_escalated", "justification": "x"},
}
BAD_PATCH = {"patch": "*** Begin Patch\n*** Update File: absent.py\n@@\n-a\n+b\n*** End Patch"}
MARKDOWN = f"""\
## What I did
- [x] Fixed [parser.py](/work/app/parser.py:12)
- [ ] Left the docs, see ![the chart](https://example.com/chart.png)

| file | before | after | why it had to change | who calls it | risk |
|---|--:|:-:|---|---|---|
| `src/billing/invoices/rendering.py` | 1,204 | 310 | duplication | `export_everything` | moderate |

> [!NOTE]
> **注意：**这个 is ~~not~~ done.

{HOSTILE}

```python
print("{"a long line " * 12}")
```
"""
FAILING_CHECK = "seq 300; echo FAILED test_a.py::test_$((1 + 1)); seq 40; echo '1 failed'; exit 1"
MANY_COMMANDS = """
await tools.exec_command({cmd: "echo the first one broke; exit 7"});
const succeed = (_, n) => tools.exec_command({cmd: `true ${n}`, login: false});
await Promise.all(Array.from({length: 104}, succeed));
await tools.exec_command({cmd: "for n in $(seq 230); do echo $n > file-$n; done; seq 1200 > a"});
"""
SEARCH_AND_TEST = """
await tools.exec_command({cmd: "grep absent app.py", login: false});
await tools.exec_command({cmd: "seq 900; echo $((1 + 2)) passed, $DEPLOY_API_KEY", login: false});
"""
EDITS = (
    r"printf 'def total(a, b):\n    return a + b  # <b>\342\200\256\n' > app.py; "
    r"printf '\0\1' > logo.png; touch $(printf 'caf\351'); rm test_app.py"
)
WINDOW = {
    "x-codex-primary-used-percent": "42",
    "x-codex-primary-window-minutes": "300",
    "x-codex-primary-reset-at": str(int(time.time()) + 3600),
}
PROJECT = {
    "app.py": "def total(a, b):\n    return a - b\n",
    "test_app.py": "def test_total():\n    assert total(1, 2) == 3\n",
}


def relayed(request):
    """The first session never gets past its first command, however long the relay takes."""
    if said(request)[0] == goal_of("relayed"):
        steps = [{"run": "touch one two", "tokens": 230_000}, HANG]
    else:
        steps = [{"run": "touch three four"}, {"say": "All four are there."}]
    return steps[bool(tool_outputs(request))]


SCRIPTS = {
    "verified": [REFUSED, BAD_PATCH, {"js": SEARCH_AND_TEST}, {"run": EDITS}, {"say": MARKDOWN}],
    "finished": [{"js": MANY_COMMANDS}, {"say": "Wrote them all."}],
    "relayed": relayed,
    "asking": [
        ASK,
        {"say": "I will wait."},
        {"say": "NEEDS INPUT: Which tone?\n- Warm\n- Dry"},
        {"say": "NEEDS INPUT: Which font?\n- Serif\n- Sans"},
        {"say": "Bonjour."},
    ],
    "spent": [{"run": "touch first"}, {"say": "Half."}, {"run": "touch second"}, {"say": "Whole."}],
    "never-passing": [{"say": "I tried."}],
    "failed": [{"run": "touch begun"}, {"http": 402, "body": {"error": {"message": "No credit"}}}],
    "stopped": [{"run": "touch begun"}, HANG],
    "terminated": [{"run": "touch begun"}, HANG],
    "branched": [
        {"run": "echo 'x = 1' >> app.py; touch new.py", "headers": WINDOW},
        {"say": "Added x."},
        {"run": "echo merged > app.py"},
        {"say": "Merged."},
    ],
    "killed": [{"run": "touch begun also"}, HANG],
}
OPTIONS_OF = {
    "verified": ["--until", "test -e app.py", "--max-turns", "1"],
    "relayed": ["--relay"],
    "branched": ["--worktree", "--until", "own-check || test $? = 1"],
    "spent": ["--until", "own-check", "--max-turns", "1"],
    "never-passing": ["--until", FAILING_CHECK],
}


class Model:
    """Plays the script whose name is in the goal."""

    def __init__(self, scripts):
        self.scripts, self.asked, self.heard = scripts, Counter(), {}

    def __call__(self, request):
        words = said(request)
        name = next(name for name in self.scripts if goal_of(name) in "\n".join(words))
        self.asked[name] += 1
        self.heard[name] = words
        if callable(script := self.scripts[name]):
            return script(request)
        return script[min(self.asked[name], len(script)) - 1]


def goal_of(name):
    return f"Be the {name} run"


def start(stage, name, *options):
    """In a project named `app`, with a program and a key that the server lacks."""
    project = stage.root / name / "app"
    project.mkdir(parents=True)
    (project / "codex-agent.json").write_bytes((stage.workspace / "codex-agent.json").read_bytes())
    for file, text in PROJECT.items():
        (project / file).write_text(text)
    commit = "git init -q && git add . && git commit -qm start"
    assert stage.run("sh", "-c", f"cd {project} && {commit}").code == 0
    (tool := project.parent / "own-check").write_text("#!/bin/sh\ntest -e second\n")
    tool.chmod(0o755)
    own = [f"PATH={project.parent}:{stage.env['PATH']}", f"DEPLOY_API_KEY={KEY}"]
    return stage.start("env", "-C", str(project), *own, "hi-codex", *options, goal_of(name))


def id_of(stage, name):
    return eventually(lambda: list(stage.root.glob(f"{name}/app/miruns/*/run.json")))[0].parent.name


def shown(stage, run_id):
    return json.loads(stage.hi("show", run_id, "--json").stdout)


def play(stage):
    """Returns each run's id by its name, once all have ended."""
    processes = {name: start(stage, name, *OPTIONS_OF.get(name, ())) for name in SCRIPTS}
    ids = {name: id_of(stage, name) for name in SCRIPTS}
    eventually(lambda: all(stage.script.asked[n] == 2 for n in ("stopped", "terminated", "killed")))
    processes["terminated"].send_signal(signal.SIGTERM)
    processes["killed"].kill()
    stage.hi("stop", ids["stopped"])
    for process in processes.values():
        assert stage.finish(process, PATIENCE).code is not None
    return ids
