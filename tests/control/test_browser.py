"""Runs at work, followed and steered in real Chromium."""

import signal

import pytest
from playwright.sync_api import expect

from tests.control.support import (
    HANG,
    HOSTILE,
    PHONE,
    QUICK_TO_WAIT,
    eventually,
    gets_stuck,
    links_of,
    made_up_runs,
    press_by_keyboard,
    reaches,
    start_run,
)
from tests.control.tls_proxy import free_port, tls_proxy
from tests.rig.stage import said

pytestmark = pytest.mark.xdist_group("browser")


def test_a_stuck_run_is_retried_followed_up_and_aborted(staged, serve, page):
    script = [HANG, {"run": "echo '<b>made</b>' | tee '<i>.txt'; exit 3"}, {"say": HOSTILE}, HANG]
    stage = staged(script, QUICK_TO_WAIT)
    server = serve(stage)
    page.goto(server.link)
    expect(page.locator("h1")).to_have_text("No runs yet")

    run_id = start_run(stage, "mend the <u>parser</u>")
    gets_stuck(stage)
    expect(page.locator("h1")).to_have_text("1 run needs you")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    state = page.locator("h1 .badge")
    expect(state).to_have_attribute("data-state", "WAITING")

    page.get_by_label("Follow-up").fill("add a test\nfor 解析")  # a draft outlives all updates
    page.locator("#timeline li", has_text="Turn 1").locator("b").select_text()
    assert server.api.post(f"/api/runs/{run_id}/retry").is_success
    expect(state).to_have_attribute("data-state", "COMPLETE")
    expect(page.locator(".entries li").first).to_contain_text("Done")
    assert page.evaluate("String(getSelection())") == "Turn 1"
    expect(page.locator("#reply")).to_contain_text('<script>document.title="owned"</script><img')
    expect(page.locator("#files")).to_contain_text("<i>.txt")
    reaches(stage, "COMPLETE")
    assert stage.events("warning") == []  # such as the reason for a missing summary
    expect(page.locator("#summary")).to_contain_text("Facts only")
    page.locator("#commands summary").click()
    expect(page.locator("#commands pre")).to_contain_text("<b>made</b>")
    assert page.locator("main :is(script, img, u, .prose a)").count() == 0
    assert page.title() == "Done: mend the <u>parser</u> · hi-codex"
    expect(page.locator("#context .line")).to_have_count(1)
    expect(page.get_by_role("button", name="Abort")).to_have_count(0)

    page.get_by_label("Follow-up").press("Control+Enter")
    expect(page.locator("#outcome")).to_have_text("Codex has the message.")
    expect(page.get_by_label("Follow-up")).to_have_value("")
    eventually(lambda: len(stage.turns) == 4)
    assert said(stage.turns[-1])[-1] == "add a test\nfor 解析"

    page.get_by_role("button", name="Abort").click()
    expect(state).to_have_attribute("data-state", "STOPPED")
    expect(page.locator("#timeline")).to_contain_text("Aborted from the dashboard.")
    expect(page.locator("#commands pre")).to_be_visible()
    assert stage.processes("codex") == []


def test_a_message_acts_once_however_bad_the_connection_and_can_be_dropped_or_sent_now(
    staged, serve, page
):
    stage = staged([HANG, {"say": "Tested."}], QUICK_TO_WAIT)
    server = serve(stage)
    run_id = start_run(stage)
    gets_stuck(stage)
    page.clock.install()
    server.open(page, f"/runs/{run_id}")
    page.evaluate("addEventListener('submit', () => (window.submits = (window.submits ?? 0) + 1))")
    box, outcome = page.get_by_label("Follow-up"), page.locator("#outcome")
    box.fill("add a test")
    page.get_by_role("button", name="Continue").dblclick()
    expect(outcome).to_contain_text("You can send it now")
    box.press("Control+Enter")
    assert page.evaluate("submits") == 1

    for text, lose in {
        "a lost answer": lambda route: route.abort(),
        "a proxy's answer": lambda route: route.fulfill(status=504, body="<h1>Timeout</h1>"),
    }.items():
        page.route(
            "**/continue", lambda route, _, lose=lose: route.fetch() and lose(route), times=1
        )
        box.fill(text)
        box.press("Control+Enter")
        expect(outcome).to_contain_text("It is safe to press again")
        box.press("Control+Enter")
        expect(outcome).to_contain_text("was not repeated")
    action = page.locator("#steer").get_attribute("action")
    for _ in range(2):  # as a browser without JavaScript sends a form again
        assert server.api.post(action, data={"text": "a plain form"}).status_code == 303
    queued = page.locator("#queue .typed")
    expect(queued).to_have_text(["add a test", "a lost answer", "a proxy's answer", "a plain form"])

    server.process.send_signal(signal.SIGSTOP)  # so that requests hang
    try:
        eventually(lambda: page.clock.fast_forward(5000) or page.locator("#offline").is_visible())
        expect(page.locator("#offline")).to_contain_text("The server does not answer")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#offline")).to_be_hidden()

    for left in (3, 2, 1):
        press_by_keyboard(page, page.get_by_role("button", name="Drop").last)
        expect(queued).to_have_count(left)
    reaches(stage, "WAITING", attempts=1, queued=1)
    page.get_by_role("button", name="Send it now").click()
    expect(page.locator("#reply")).to_contain_text("Tested.")
    reaches(stage, "COMPLETE", turns=2, queued=0)
    assert said(stage.turns[-1])[-1] == "add a test"


def test_a_phone_signs_in_follows_a_run_and_confirms_a_link_through_a_tls_proxy(
    staged, serve, page, tmp_path
):
    port = free_port()
    public = f"https://codex.localhost:{port}"  # Chromium itself maps this name to loopback
    script = [HANG, {"say": "x" * 400}, HANG]
    stage = staged(script, QUICK_TO_WAIT | {"server": {"publicUrl": public}})
    made_up_runs(stage, 3)
    server, state = serve(stage), page.locator("h1 .badge")
    run_id = start_run(stage)
    page.set_viewport_size(PHONE)
    with tls_proxy(tmp_path, port, server.url):
        page.goto(server.link)
        assert page.url == f"{public}/" and page.context.cookies()[0]["secure"]
        gets_stuck(stage)
        page.locator(".row").first.click()
        # A proxy that buffered the stream would hold this back until the stream's end.
        first_event = "url => new Promise(got => new EventSource(url).onmessage = () => got(true))"
        assert page.evaluate(first_event, f"/api/runs/{run_id}/events")
        page.get_by_label("Follow-up").fill("start with the lexer")
        page.get_by_role("button", name="Send now").click()
        expect(state).to_have_attribute("data-state", "COMPLETE")
        assert said(stage.turns[-1])[-1] == "start with the lexer"
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

        page.get_by_role("link", name="Runs").click()
        expect(page.locator(".row")).to_have_count(4)
        page.get_by_role("searchbox").fill("PARSER mend")
        page.keyboard.press("Enter")
        expect(page.locator(".row")).to_have_count(1)
        page.get_by_role("button", name="Sign out").click()

        reaches(stage, "COMPLETE")
        page.goto(links_of(stage, "run.completed")["continue"])
        page.get_by_role("link", name="Sign in").click()
        for token in ("a guess", server.token):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
        page.get_by_label("Follow-up").fill("now the grammar")
        page.get_by_role("button", name="Continue").click()
        expect(state).to_have_text("Waiting")
        assert "now the grammar" in said(eventually(lambda: stage.turns[2:])[0])[-1]
        page.context.clear_cookies()
        stage.hi("stop")
        expect(state).to_have_text("Stopped")
        expect(page.locator("#answer")).to_have_text("Codex has the message.")
        page.reload()
        expect(page.locator("#answer")).to_contain_text("This link has been used")
        expect(page.locator("#status")).to_contain_text("Stopped by command.")
        page.get_by_role("link", name="Open the run").click()
        expect(page.locator("h1")).to_have_text("Sign in")
