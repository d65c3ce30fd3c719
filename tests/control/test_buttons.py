"""Each button does what it says, and loses nothing that was typed. In real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.control import night
from tests.control.support import HANG, QUICK_TO_WAIT, eventually, links_of, reaches, start_run
from tests.rig.stage import said

pytestmark = pytest.mark.xdist_group("buttons")

BACKUPS = "NEEDS INPUT: How many days of backups?\n1. 7 days\n2. None, delete them all"
TWO = "NEEDS INPUT:\n1. Where?\n   - S3\n   - Disk\n2. Encrypt?\n   - Yes\n   - No"


def test_an_answer_goes_to_its_own_question_as_it_was_written(staged, serve, page):
    scripts = {
        "first": [{"say": BACKUPS}, {"say": "NEEDS INPUT: Drop the table?"}, {"say": TWO}, HANG],
        "second": [{"say": "NEEDS INPUT: Which name?\n- Ann\n- Bo"}, HANG],
    }
    stage = staged(night.Model(scripts), {"summary": {"mode": "off"}})
    server, heard = serve(stage), stage.script.heard
    assert stage.hi(night.goal_of("first")).code == 5
    run = f"/runs/{stage.record()['id']}"
    link = links_of(stage, "run.stopped")["continue"]
    assert server.stranger.post(link).status_code == 409
    assert "7 days" in server.stranger.get(link).text  # so that did not spend it

    server.open(page, run)
    box, outcome = page.get_by_label("Follow-up"), page.locator("#outcome")
    page.get_by_role("button", name="Continue").click()
    expect(outcome).to_contain_text("Codex waits for the answer")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    box.fill("2")
    box.press("Control+Enter")
    expect(page.locator("#question")).to_contain_text("Drop the table?")
    assert heard["first"][-1] == "2"

    box.fill("Yes, go ahead")
    assert server.api.post(f"/api{run}/answer", json={"text": "No"}).is_success
    expect(page.locator("#question")).to_contain_text("Encrypt?")
    box.press("Control+Enter")
    expect(outcome).to_contain_text("no longer open")
    expect(box).to_have_value("Yes, go ahead")
    box.fill("")

    assert stage.hi(night.goal_of("second")).code == 5
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".asking")).to_have_count(2)
    page.keyboard.press("j")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url("**/runs/*")
    page.go_back()
    expect(page.locator("a.row").nth(1)).to_be_focused()
    taps = "names => names.forEach(name => [...document.querySelectorAll('.options button')]"
    page.evaluate(f"{taps}.find(one => one.textContent === name).click())", ["Disk", "Bo", "Yes"])
    eventually(lambda: len(stage.turns) == 6)
    assert heard["second"][-1] == "Bo"
    assert heard["first"][-2:] == ["No", "Where?\nDisk\n\nEncrypt?\nYes"]


def test_a_button_has_one_meaning_and_keeps_what_was_typed(staged, serve, page):
    stage = staged([HANG], QUICK_TO_WAIT | {"budget": {"maxTurns": 1}})
    server = serve(stage)
    run = f"/runs/{start_run(stage)}"
    server.open(page, run)
    box, outcome = page.get_by_label("Follow-up"), page.locator("#outcome")
    state = page.locator("h1 .badge")

    def press(name):
        expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
        page.get_by_role("button", name=name, exact=True).click()

    eventually(lambda: stage.turns)
    expect(state).to_have_attribute("data-state", "WAITING")
    press("Continue")
    expect(outcome).to_contain_text("There is no message")
    box.fill("use the lexer")
    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("link", name="Overview").click()
    expect(box).to_have_value("use the lexer")
    press("Send now")
    expect(outcome).to_contain_text("the last turn that the budget allows")
    assert (stage.record()["attempts"], stage.record()["outcome"]) == (1, None)

    page.route("**/abort", lambda route: route.fetch() and route.abort(), times=1)
    press("Abort")
    expect(outcome).to_contain_text("The server did not answer")
    expect(state).to_have_attribute("data-state", "STOPPED")
    expect(box).to_have_value("use the lexer")
    press("Continue")  # and no hidden field raises the budget for it
    expect(outcome).to_have_text(
        "The run's budget is spent. Nothing was done. "
        "To carry on with more budget, use the run's page."
    )
    page.get_by_label("Tokens").fill("plenty")
    press("Retry")
    expect(outcome).to_contain_text("Tokens must be a count")
    page.get_by_label("Tokens").fill("20,000,000")
    press("Retry")
    expect(outcome).to_have_text("The run is trying again, with your message.")
    expect(box).to_have_value("")
    assert said(eventually(lambda: stage.turns[1:])[0])[-1].endswith("use the lexer")

    press("Abort")
    reaches(stage, "STOPPED", attempts=2, turns=1)
    (plan,) = stage.home.glob(".local/state/hi-codex/runs/*/plan.json")
    assert '"budget.maxTokens":20000000' in plan.read_text().replace(" ", "")
