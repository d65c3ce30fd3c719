"""However a run or a batch ends, every front end says the same, and its next command works."""

import json
import re
import shlex
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.batch.backlog import QUIET, name_of
from tests.control.slack_stand_in import APP_TOKEN, BOT_TOKEN, CHANNEL, OWNER, SlackStandIn
from tests.control.support import HANG, PATIENCE, Server, eventually
from tests.jobs import front_ends
from tests.jobs.front_ends import ID, LABELS, Job, Reading
from tests.rig.stage import Stage, said, wait_for

pytestmark = [pytest.mark.real_codex, pytest.mark.xdist_group("agreement")]

REPLY = {"say": "It is written."}  # without the word of any outcome
SETTINGS = {"retry": {"retries": 0}}
PLACEHOLDERS = {"ANSWER": "Blue.", "HINT": "Look again.", "NEW INSTRUCTIONS": "Write it kindly."}
SECONDS_UNTIL_SLACK_RESTS = 12  # the server then expects nothing more of a run that has ended

# What the model does when its goal is "Write <name>". The last step repeats.
SCRIPTS = {
    "a": [{"run": "echo a > a.txt"}, REPLY],
    "b": [{"run": "echo b > b.txt"}, REPLY],
    "nothing": [{"say": "All is well as it is."}],
    "question": [{"say": "NEEDS INPUT: Which colour?"}],
    "plenty": [{"run": "true", "tokens": 5000}, HANG],
    "unpaid": [{"http": 402, "body": {"error": {"message": "No credit"}}}],
    "outage": [{"http": 500}],
    "harm": [{"fail": "cyber_policy"}],
    "slowly": [HANG],
    "half": [{"run": "echo half > half.txt"}, REPLY],
}
LEFT = "The second half is missing."

NOTICE = {front_ends.notice_data, front_ends.notice_text}
CLOSING = {front_ends.closing_lines}
WAIT = {front_ends.wait}
REPORT = {front_ends.report_text, front_ends.report_json}
SLACK = {front_ends.slack_card}
ALWAYS = {front_ends.show_text, front_ends.show_json, front_ends.api, front_ends.page}


def stop(project, process):
    project.await_hang()
    assert project.hi("stop").code == 0


def kill(project, process):
    project.await_hang()
    process.kill()


def undo_later(project, process):
    assert project.stage.finish(process, PATIENCE).code == 0
    time.sleep(SECONDS_UNTIL_SLACK_RESTS)
    assert project.hi("undo", "--yes").code == 0


def land(project, process):
    assert project.stage.finish(process, PATIENCE).code == 0
    assert project.hi("land", "--yes").code == 0


@dataclass
class Ending:
    tasks: str  # the names of scripts: one for a run, and one for each task of a batch
    options: str
    outcome: str
    command: str  # ID is the job's id, and ASKING is that of the run that is held
    then: Callable | None = None  # what the user does once it has started
    silent: set | tuple = ()  # the front ends that by design say nothing of this ending


PASSES, FAILS = "--until 'test -e a.txt'", "--until 'test -e mended.txt'"
RUNS = {
    "verified in place": Ending("a", PASSES, "verified", "diff ID"),
    "verified in a worktree": Ending("a", f"--worktree {PASSES}", "verified", "land ID"),
    "done without a check": Ending("a", "", "finished", "diff ID"),
    "done with no change": Ending("nothing", "", "finished", "show ID"),
    "question": Ending("question", "", "needs_input", 'send ID "ANSWER"'),
    "question in the last turn": Ending(
        "question",
        "--max-turns 1",
        "needs_input",
        '--resume --run ID --max-turns 2 --followup "ANSWER"',
    ),
    "blocked by the sandbox": Ending(
        "a",
        "-s read-only",
        "needs_input",
        '--resume --run ID -s workspace-write --followup "ANSWER"',
    ),
    "turns spent": Ending(
        "a", f"{FAILS} --max-turns 1", "spent", "--resume --run ID --max-turns 2"
    ),
    "tokens spent": Ending(
        "plenty", "--max-tokens 4k", "spent", "--resume --run ID --max-tokens 11k"
    ),
    "check never passes": Ending("nothing", FAILS, "spent", '--resume --run ID --followup "HINT"'),
    "work left": Ending("half", "", "partial", '--resume --run ID --followup "HINT"'),
    "final fault": Ending("unpaid", "", "failed", "retry ID"),
    "safety refusal": Ending("harm", "", "failed", 'send ID "NEW INSTRUCTIONS"'),
    "stopped": Ending("slowly", "", "stopped", "retry ID", stop, REPORT),
    "killed": Ending("slowly", "", "stopped", "retry ID", kill, NOTICE | CLOSING),
    "undone": Ending("a", PASSES, "finished", "show ID", undo_later, NOTICE | CLOSING | REPORT),
    "landed": Ending(
        "a", f"--worktree {PASSES}", "verified", "show ID", land, NOTICE | CLOSING | REPORT
    ),
}
BATCHES = {
    "batch verified": Ending("a b", PASSES, "verified", "land ID"),
    "batch done without checks": Ending("a", "", "finished", "land ID"),
    "batch with a question": Ending("a question", "", "needs_input", 'send ASKING "ANSWER"'),
    "batch with a failed task": Ending("a outage", "", "failed", "batch --resume ID"),
    "batch with work left": Ending(
        "half", "", "partial", '--resume --run ASKING --followup "HINT"'
    ),
    "batch spent": Ending(
        "plenty", "--max-tokens 4k", "spent", "batch --resume ID --max-tokens 11k"
    ),
    "batch stopped": Ending("slowly", "--until true", "stopped", "batch --resume ID", stop, REPORT),
    "batch killed": Ending(
        "slowly", "--until true", "stopped", "batch --resume ID", kill, NOTICE | CLOSING
    ),
}


class Project:
    """A repository of its own on the shared stage, where the model plays `SCRIPTS`."""

    def __init__(self, stage, tasks):
        self.stage, self.path = stage, Path(tempfile.mkdtemp(dir=stage.root))
        self.asked, self.is_mending = [], False
        settings = SETTINGS if "half" in tasks else SETTINGS | QUIET  # which has no audit
        (self.path / "codex-agent.json").write_text(json.dumps(settings))
        (self.path / "plan.md").write_text("".join(f"- [ ] Write {name}\n" for name in tasks))
        commit = "git init -q && git add . && git commit -qm start"
        assert stage.finish(self.start("sh", "-c", commit)).code == 0
        stage.script = self._step

    def start(self, *command):
        return self.stage.start("env", "-C", str(self.path), *command)

    def hi(self, *words):
        result = self.stage.finish(self.start("hi-codex", *words), PATIENCE)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def await_hang(self):
        eventually(lambda: "slowly" in self.asked)

    def _step(self, request):
        if self.is_mending:
            self.asked.append(said(request)[-1])
            has_worked = request["input"][-1].get("type", "").endswith("call_output")
            return REPLY if has_worked else {"run": "touch mended.txt"}
        self.asked.append(name := name_of(request))
        return SCRIPTS[name][min(self.asked.count(name), len(SCRIPTS[name])) - 1]


@pytest.fixture(scope="module")
def slack():
    with SlackStandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def server(slack):
    with Stage([REPLY]) as stage:
        app = {"apiUrl": f"http://{slack.address}/api", "channel": CHANNEL, "allowedUsers": [OWNER]}
        stage.configure(slack=app)
        stage.env["HI_CODEX_SLACK_BOT_TOKEN"] = BOT_TOKEN
        stage.env["HI_CODEX_SLACK_APP_TOKEN"] = APP_TOKEN
        stage.env["CODEX_WEBHOOK_URL"] = f"{stage.receiver.url}/hook"
        with Server(stage) as server:
            yield server


def play(ending, server, slack, *, is_batch):
    project = Project(server.stage, ending.tasks.split())
    if ending.outcome == "partial":
        server.stage.verdicts = [{"verdict": "partial", "remaining": [LEFT]}] * 2
    work = ["batch", "plan.md"] if is_batch else [f"Write {ending.tasks}"]
    process = project.start("hi-codex", *work, *shlex.split(ending.options))
    if ending.then:
        ending.then(project, process)
    printed = server.stage.finish(process, PATIENCE)
    assert printed.code is not None, printed
    assert wait_for(lambda: not server.stage.processes("codex"), PATIENCE)

    job_id = re.search(rf"(?:Run|Batch) ({ID})", printed.stderr)[1]
    command = f"hi-codex {ending.command}".replace("ID", job_id)
    if "ASKING" in command:
        tasks = json.loads(project.hi("show", job_id, "--json").stdout)["tasks"]
        command = command.replace(
            "ASKING", next(one["run"] for one in tasks if one["state"] != "done")
        )
    expected = Reading(LABELS[ending.outcome], ending.outcome == "verified", command)
    return Job(project, server, slack, job_id, is_batch, printed, expected)


@pytest.fixture(scope="module", params=[*RUNS, *BATCHES])
def ended(request, server, slack):
    """A job that has ended, and what each front end said before its next command was typed."""
    ending, is_batch = (RUNS | BATCHES)[request.param], request.param in BATCHES
    job = play(ending, server, slack, is_batch=is_batch)
    readers = (ALWAYS | NOTICE | CLOSING | WAIT | REPORT | SLACK) - {*ending.silent}
    if is_batch:
        readers -= SLACK  # only its tasks have cards
    elif ending.outcome in ("verified", "finished"):
        readers -= WAIT  # it prints only the reply
    readings = {read.__name__: read(job) for read in sorted(readers, key=lambda f: f.__name__)}
    texts = front_ends.whole_texts(job) if ending.outcome == "partial" else {}
    return job, readings, [name for name, text in texts.items() if LEFT not in text]


def test_every_front_end_gives_the_same_outcome_and_next_command(ended):
    job, readings, hiding_what_is_left = ended
    assert not hiding_what_is_left
    wrong = [f"{name}: {one}" for name, one in readings.items() if one != job.expected]
    assert not wrong, "\n".join([f"expected: {job.expected}", *wrong])


def test_the_next_command_does_what_it_is_offered_for(ended):
    job, *_ = ended
    project, offered = job.project, shlex.split(job.expected.command)[1:]
    words = [PLACEHOLDERS.get(word, word) for word in offered]
    project.asked, project.is_mending = [], True
    result = project.hi(*words, *(["--yes"] if words[0] == "land" else []))
    assert result.code == 0, result
    match words[0]:
        case "show":
            assert job.id in result.stdout
        case "diff":
            assert "+++ b/a.txt" in result.stdout
        case "land":
            assert (project.path / "a.txt").read_text() == "a\n"
        case _:  # a command that does not fit can exit with 0 too, so look at what follows
            assert project.hi("wait", job.id).code == 0
            assert "mended.txt" in project.hi("diff", job.id, "--stat").stdout
            if offered[-1] in PLACEHOLDERS:
                assert words[-1] in project.asked[0]
