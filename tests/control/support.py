"""A real server, real runs, and made-up ones where only their records matter."""

import os
import re
import time
from unittest import mock

import httpx
import jsonschema
import msgspec

from benchmarks.dashboard import write_runs
from hi_codex.records.store import run_store
from tests.rig.stage import wait_for

PATIENCE = 60
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
HANG = {"hang": 600}
QUICK_TO_WAIT = {"silenceTimeoutMs": 500, "summary": {"mode": "facts"}}
HOSTILE = (
    '<script>document.title="owned"</script><img src=x onerror="document.title=\'owned\'"> '
    "[safe](javascript:alert(1)) ![pixel](/pixel.png) <!channel>"
)


class Server:
    """`api` carries the token, and `stranger` nothing."""

    def __init__(self, stage, *words):
        self.stage = stage
        self.process = stage.start("hi-codex", "serve", "--port", "0", *words)
        wait_for(lambda: "Ctrl-C" in self.output or self.process.poll() is not None, PATIENCE)
        assert "Sign in" in self.output, self.output
        self.url = re.search(r"Serving at ([^\s,]+)", self.output)[1]
        self.link = re.search(r"Sign in: (\S+)", self.output)[1]
        self.token = stage.env.get("HI_CODEX_TOKEN") or token_file(stage).read_text().strip()
        options = {"base_url": self.url, "timeout": PATIENCE, "trust_env": False, "verify": False}
        self.stranger = httpx.Client(**options)
        self.api = httpx.Client(headers={"authorization": f"Bearer {self.token}"}, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        self.stranger.close()
        self.stop()
        assert "Traceback" not in self.output, self.output

    @property
    def output(self):
        result = self.stage.finish(self.process, 0)
        return result.stdout + result.stderr

    def open(self, page, path="/"):
        """Sign the browser in, and show it a page."""
        page.request.post(f"{self.url}/sign-in", form={"token": self.token}, max_redirects=0)
        page.goto(self.url + path)

    def stop(self):
        self.process.terminate()
        return self.stage.finish(self.process, PATIENCE).code


def checked(server, path, answer):
    """The answer's body, which must fit the OpenAPI document."""
    document = server.api.get("/api/openapi.json").json()
    responses = document["paths"][path][answer.request.method.lower()]["responses"]
    content = responses.get(str(answer.status_code), responses["default"])["content"]
    jsonschema.validate(answer.json(), document | content["application/json"]["schema"])
    return answer.json()


def press_by_keyboard(page, target):
    """Reach a link or a button with Tab alone, and press Enter."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reached {target}")


def token_file(stage):
    return stage.home / ".local/state/hi-codex/server/token"


def at_home(stage):
    """This process then sees the stage's state folder."""
    return mock.patch.dict(os.environ, HOME=str(stage.home))


def made_up_runs(stage, count):
    with at_home(stage):
        return write_runs(count, stage.workspace)


def save_with(run_id, **fields):
    plan = run_store.load(run_id)
    plan.record = msgspec.structs.replace(plan.record, **fields)
    run_store.save(plan)


def rewrite(stage, run_id, **fields):
    with at_home(stage):
        save_with(run_id, **fields)


def start_run(stage, goal="mend the parser"):
    """In the foreground of a process of its own. Returns the run's id."""
    before = len(stage.records())
    stage.start("hi-codex", goal)
    assert wait_for(lambda: len(stage.records()) > before, PATIENCE)
    return stage.records()[-1]["id"]


def reaches(stage, state, **fields):
    """Wait until the latest run is in `state`, with any summary written."""
    wanted = {"state": state, "summarizing": False, **fields}
    assert wait_for(lambda: wanted.items() <= stage.records()[-1].items(), PATIENCE), (
        stage.records()[-1]
    )
    return stage.records()[-1]


def gets_stuck(stage):
    """WAITING on the model. A slow start is WAITING too, until its last progress is noticed."""
    eventually(lambda: stage.turns and time.time() > stage.turns[-1]["at"] + 1)
    reaches(stage, "WAITING")


def eventually(find):
    assert wait_for(find, PATIENCE)
    return find()


def links_of(stage, kind):
    """The action URLs of the latest such notification that the webhook got."""
    notice = eventually(lambda: [one for one in stage.notices() if one["type"] == kind])[-1]
    return {action["id"]: action["url"] for action in notice["actions"]}
