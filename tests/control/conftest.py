import contextlib
import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.control.slack_stand_in import APP_TOKEN, BOT_TOKEN, CHANNEL, OWNER, SlackStandIn
from tests.control.support import PATIENCE, QUICK_TO_WAIT, Server
from tests.rig import needs

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def serve(staged):
    """`serve(stage)` is a real `hi-codex serve` on a free port. It ends before its stage does."""
    with contextlib.ExitStack() as stack:
        yield lambda stage, *words: stack.enter_context(Server(stage, *words))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """For one module only, since Playwright keeps an event loop running while it is open."""
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("browser"))}
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        program = needs.program("chromium")
        with playwright.chromium.launch(executable_path=program, args=OFFLINE, env=env) as browser:
            yield browser


@pytest.fixture
def page(browser):
    """It has cookies of its own, and fails its test on an error in a script or a blocked style."""
    with browser.new_context(ignore_https_errors=True) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security" in line.text and problems.append(line))
        yield page
    assert problems == []


@pytest.fixture
def slack():
    with SlackStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def with_app(staged, slack):
    def make(script, settings=None, **overrides):
        app = {"apiUrl": f"http://{slack.address}/api", "channel": CHANNEL, "allowedUsers": [OWNER]}
        stage = staged(script, QUICK_TO_WAIT | (settings or {}) | {"slack": app | overrides})
        stage.env["HI_CODEX_SLACK_BOT_TOKEN"] = BOT_TOKEN
        if "signingSecret" not in overrides:
            stage.env["HI_CODEX_SLACK_APP_TOKEN"] = APP_TOKEN
        return stage

    return make
