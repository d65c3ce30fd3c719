"""The morning after, in real Chromium: runs that ended in every way, judged and carried on.

The tests share one night. Those that change a run come last, and each changes its own.
"""

import json
import re
from datetime import datetime

import pytest
from playwright.sync_api import expect

from hi_codex.control.wording import compact
from hi_codex.recap.digest import Digest
from hi_codex.recap.saved import save_digest
from hi_codex.records import tickets
from hi_codex.records.tickets import action_path
from hi_codex.status.actions import ACTIONS
from hi_codex.text import duration, plural
from tests.control import night as runs
from tests.control.readability import assert_readable
from tests.control.support import (
    PHONE,
    Server,
    at_home,
    checked,
    eventually,
    press_by_keyboard,
)
from tests.rig.stage import Stage

pytestmark = [pytest.mark.real_codex, pytest.mark.xdist_group("night")]

LABELS = {
    "asking": "Needs input",
    "spent": "Spent",
    "never-passing": "Spent",
    "failed": "Failed",
    "terminated": "Stopped",
    "killed": "Stopped",
    "verified": "Done and verified",
    "finished": "Done",
    "relayed": "Done",
    "stopped": "Stopped",
    "branched": "Done and verified",
}
FILES = dict(zip(LABELS, (0, 1, 0, 1, 1, 2, 4, 231, 4, 1, 2), strict=True))


class Night:
    def __init__(self, stage, server):
        self.stage, self.server, self.ids = stage, server, runs.play(stage)

    def open(self, page, name, rest=""):
        self.server.open(page, f"/runs/{self.ids[name]}{rest}")

    def git(self, name, *words):
        result = self.stage.run("git", "-C", str(self.project(name)), *words)
        assert result.code == 0, result
        return result.stdout

    def project(self, name):
        return self.stage.root / name / "app"

    def record(self, name):
        return self.server.api.get(f"/api/runs/{self.ids[name]}").json()

    def settles(self, name, outcome):
        wanted = {"outcome": outcome, "summarizing": False}
        eventually(lambda: wanted.items() <= self.record(name).items())
        return self.record(name)


@pytest.fixture(scope="module")
def night():
    with Stage(runs.Model(runs.SCRIPTS)) as stage:
        stage.configure(summary={"mode": "facts"})
        with Server(stage) as server:
            yield Night(stage, server)


def test_the_list_leads_with_the_question_and_then_with_all_else_that_needs_a_person(night, page):
    night.server.open(page, "/?show=attention")
    expect(page.locator("h1")).to_have_text("6 runs need you, 1 ready to land")
    projects = page.locator(".row .project").all_inner_texts()
    assert projects[0] == "asking/app"
    assert set(projects) == {f"{name}/app" for name in list(LABELS)[:6]}
    expect(page.locator(".question")).to_have_text(runs.QUESTION)


def test_the_list_opens_with_the_report_and_the_usage_windows(night, page):
    said = json.loads(night.stage.hi("report", "--all", "--json").stdout)
    served = checked(night.server, "/api/report", night.server.api.get("/api/report"))
    for part in ("needsYou", "readyToLand", "finished", "atWork", "totals"):
        assert served[part] == said[part]
    night.server.open(page)
    for section, part in {"#attention": "needsYou", "#ready": "readyToLand"}.items():
        links = [one.get_attribute("href") for one in page.locator(f"{section} a.row").all()]
        assert sorted(links) == sorted(f"/runs/{entry['run']}" for entry in said[part])
    expect(page.locator("#ready .note")).to_have_text("2 files changed.")
    expect(page.locator("#report")).to_contain_text(f"11 runs, {said['totals']['tokens']:,} tokens")
    expect(page.locator("#windows")).to_contain_text("5h window 42% used, resets")
    expect(page.locator("a.row")).to_have_count(11)


@pytest.mark.parametrize("name", LABELS)
def test_the_numbers_are_those_of_show(night, page, name):
    shown = runs.shown(night.stage, night.ids[name])
    tokens = shown["usage"]["inputTokens"] + shown["usage"]["outputTokens"]
    time = duration(round(shown["activeSeconds"]))
    night.open(page, name)
    expect(page.locator("h1 .badge")).to_have_text(LABELS[name])
    expect(page.locator("h1 .badge")).to_have_attribute("data-state", shown["state"])
    figures = dict(zip(*(page.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))
    expected = {"Time": time, "Turns": str(shown["turns"]), "Attempts": str(shown["attempts"])}
    assert expected.items() | {("Tokens", compact(tokens))} <= figures.items()
    assert figures.get("Sessions", "1") == str(len(shown["sessions"]))

    files = plural(shown["fileCount"], "file")
    assert shown["fileCount"] == FILES[name]
    assert re.findall(r"\d+ files? changed", page.inner_text("#status")) == [f"{files} changed"]
    assert page.locator("#files h2 small").all_inner_texts() in ([], [f"{FILES[name]} changed"])
    assert page.locator("#doubts li").count() == len(shown["doubts"])
    night.open(page, name, "/diff")
    expect(page.locator("#totals")).to_contain_text(f"{files} changed")

    night.server.open(page, f"/?q={shown['id']}")
    facts = page.locator(f"#run-{shown['id']} .facts").inner_text().split(" · ")[1:]
    assert facts[:4] == [time, plural(shown["turns"], "turn"), files, f"{compact(tokens)} tokens"]


def test_failed_commands_are_those_of_the_summary_and_any_command_can_be_opened(night, page):
    night.open(page, "verified")
    expect(page.locator("#summary")).to_contain_text("5 commands (2 failed)")
    expect(page.get_by_role("img", name="found nothing")).to_have_count(1)
    (passed := page.locator("#commands details", has_text="seq 900")).locator("summary").click()
    expect(passed.locator("pre")).to_contain_text(re.compile(r"…\s.*900\s3 passed", re.S))
    assert runs.KEY not in page.content()
    night.open(page, "verified", "/commands?failed=true")
    expect(page.locator("#commands h2 small")).to_have_text("5 run, 2 failed; 2 checks")
    expect(page.locator("#commands summary")).to_contain_text(["apply_patch", "touch ~/x"])


def test_the_lines_of_a_failed_check_stand_under_the_headline(night, page):
    night.open(page, "never-passing")
    failures = page.locator("#headline + #failed-check > pre")
    expect(failures).to_have_text("FAILED test_a.py::test_2")
    assert "FAILED test_a.py::test_2" in night.stage.hi("show", night.ids["never-passing"]).stdout
    expect(page.get_by_placeholder("Give Codex a hint")).to_be_visible()


def test_a_diff_has_its_doubts_on_top_and_hides_nothing(night, page):
    night.open(page, "verified")
    press_by_keyboard(page, page.get_by_role("link", name="Changes", exact=True))
    expect(page.locator("#headline + #doubts")).to_contain_text("test_app.py")
    names = page.locator(".file > summary code")
    expect(names).to_have_text(["test_app.py", "app.py", "caf\ufffd", "logo.png"])
    expect(page.locator(".file .counts")).to_have_text(["+0 −2", "+1 −1", "+0 −0", "binary"])
    expect(page.locator(".added code")).to_have_text("    return a + b  # <b>⟨U+202E⟩")
    expect(page.locator(".added .keyword")).to_have_text("return")
    for key in ("j", "j", "j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".file").last).to_contain_text("Binary files")

    run, project = f"/api/runs/{night.ids['verified']}", night.record("verified")["cwd"]
    (patch := night.stage.root / "run.patch").write_bytes(
        night.server.api.get(f"{run}/patch").content
    )
    assert night.stage.run("git", "-C", project, "apply", "--check", "-R", str(patch)).code == 0


def test_a_large_diff_loads_in_pieces(night, page):
    night.open(page, "finished", "/diff")
    expect(page.locator(".file")).to_have_count(100)
    first = page.locator(".file").first
    expect(first.locator(".added")).to_have_count(0)
    first.locator("summary").click()
    for _ in range(2):
        first.get_by_role("link", name="Show more lines").click()
        expect(first.locator("[aria-busy]")).to_have_count(0)
    assert first.locator(".added code").all_inner_texts() == [str(n) for n in range(1, 1201)]
    for _ in range(2):
        page.get_by_role("link", name="Next").click()
    expect(page.locator(".file")).to_have_count(31)

    api, diff = night.server.api, f"/api/runs/{night.ids['finished']}/diff"
    listing = checked(night.server, "/api/runs/{id}/diff", api.get(diff, params={"perPage": 1}))
    assert (listing["total"], listing["addedLines"], listing["nextPage"]) == (231, 1430, 2)
    last = api.get(f"{diff}/{listing['files'][0]['id']}", params={"start": 1000})
    piece = checked(night.server, "/api/runs/{id}/diff/{file}", last)
    assert (piece["patch"][-6:], piece["nextStart"]) == ("+1200\n", None)
    assert [api.get(url).status_code for url in (f"{diff}/none", f"{diff}?turn=2")] == [404, 404]


def test_the_first_of_many_commands_can_be_reached(night, page):
    night.open(page, "finished")
    expect(page.locator("#commands h2 small")).to_have_text("106 run, 1 failed")
    press_by_keyboard(page, page.get_by_role("link", name="Those that failed"))
    page.locator("#commands summary").click()
    expect(page.locator("#commands details")).to_contain_text(re.compile("broke\\s+Exit code 7"))
    page.get_by_role("link", name="All", exact=True).click()
    expect(page.locator("#commands li")).to_have_count(100)
    page.get_by_role("link", name="Earlier").click()
    expect(page.locator("#commands li")).to_have_count(6)
    expect(page.locator("#commands li").last).to_contain_text("the first one broke")


def test_a_relayed_run_has_one_account_and_names_each_summarys_session(night, page):
    record = night.record("relayed")
    began = datetime.fromisoformat(record["startedAt"])
    with at_home(night.stage):
        for number, session in enumerate(record["sessions"], 1):
            save_digest(
                session, Digest(time=began, headline=f"Part <{number}>", decisions=["Touch"])
            )
    night.open(page, "relayed")
    expect(page.locator("#account li")).to_have_text(["Done.", "Part <1>", "Part <2>", "Touch"])
    expect(page.locator("#status")).to_contain_text("4 files changed")
    expect(page.locator("#summary summary b")).to_have_text(["Session 2 of 2", "Session 1 of 2"])
    expect(page.locator("#handoff")).to_contain_text("Status: closed")


def test_markdown_is_rendered_and_html_is_text(night, page):
    night.open(page, "verified")
    page.locator("#summary summary").click()
    for part in ("#reply", "#summary"):
        text = page.locator(part).inner_text()
        assert not re.search(r"##|\[x\]|\]\(|\*\*|~~|```|\[!|\|-", text), text
        assert '<script>document.title="owned"</script><img' in text
    assert page.locator("main :is(script, img, .prose a)").count() == 0
    page.get_by_role("link", name="Runs", exact=True).click()
    note = page.locator(f"#run-{night.ids['verified']} .note")
    expect(note).to_contain_text("What I did Fixed parser.py Left the docs")


def test_every_page_is_readable_on_a_phone_and_a_desktop_in_light_and_dark(night, page):
    pages = [
        "verified",
        "verified/diff",
        "branched/land",
        "asking",
        "never-passing",
        "relayed/timeline",
        "never-passing/commands",
    ]
    paths = [re.sub(r"^[\w-]+", lambda name: f"/runs/{night.ids[name[0]]}", one) for one in pages]
    for path in ("/", *paths):
        night.server.open(page, path)
        assert_readable(page)


def test_a_question_is_answered_from_the_list_by_a_link_and_through_the_api(night, page):
    api, run = night.server.api, f"/api/runs/{night.ids['asking']}"
    assert api.post(f"{run}/answer", json={"option": 3}).status_code == 400
    assert api.post(f"{run}/answer", json={"option": 1, "question": "Why?"}).status_code == 409
    page.set_viewport_size(PHONE)
    night.server.open(page)
    press_by_keyboard(page, page.get_by_role("button", name=runs.OPTIONS[1]))
    expect(page.locator(".question")).to_have_text("Which tone?")
    assert night.stage.script.heard["asking"][-1] == runs.OPTIONS[1]

    page.context.clear_cookies()
    with at_home(night.stage):
        link = action_path(night.ids["asking"], "continue")
        page.goto(f"{night.server.url}{link}/{tickets.issue(link, 60)}")
    expect(page.get_by_role("textbox")).to_have_count(0)
    page.get_by_role("button", name="Warm").click()
    expect(page.locator("#question")).to_have_text("Which font?")
    assert night.stage.script.heard["asking"][-1] == "Warm"

    answer = api.post(f"{run}/answer", json={"option": 2, "question": "Which font?"})
    assert checked(night.server, "/api/runs/{id}/answer", answer)["run"]["question"] is None
    night.settles("asking", "finished")
    assert night.stage.script.heard["asking"][-1] == "Sans"


def test_a_spent_run_goes_on_with_more_budget_and_its_own_path(night, page):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    night.open(page, "spent")
    turns, outcome = page.get_by_label("Turns"), page.locator("#outcome")
    expect(turns).to_have_value("2")
    for label, value, answer in [
        ("Turns", "1", "Nothing was done"),
        ("Time", "soon", "Time must be a duration"),
    ]:
        page.get_by_label(re.compile(f"^{label} ")).fill(value)
        page.keyboard.press("Enter")
        expect(outcome).to_contain_text(answer)
    page.get_by_label(re.compile("^Time ")).fill("1h")
    turns.fill("3")
    page.keyboard.press("Enter")
    expect(outcome).to_contain_text("keys that the server lacks: DEPLOY_API_KEY.")
    expect(page.locator("h1 .badge")).to_have_text("Done and verified")
    assert night.stage.run("grep", "-rq", runs.KEY, str(night.stage.home / ".local")).code == 1

    page.get_by_role("link", name="Changes", exact=True).click()
    for link, names in {
        "Turn 2": ["second"],
        "Turn 1": ["first"],
        "Whole": ["first", "second"],
    }.items():
        page.get_by_role("link", name=link).click()
        expect(page.locator(".file > summary code")).to_have_text(names)


def test_a_finished_run_at_its_turn_cap_stays_done_unless_it_gets_more_budget(night):
    def send(**body):
        url = f"/api/runs/{night.ids['verified']}/continue"
        return night.server.api.post(url, json={"text": "One more thing", **body})

    refused = send()
    assert (refused.status_code, "more budget" in refused.json()["error"]) == (409, True)
    assert "maxTurns" in send(budget={"maxTurn": 3}).json()["error"]
    assert night.record("verified")["outcome"] == "verified"
    assert send(budget={"maxTurns": 3}).status_code == 200
    assert night.settles("verified", "verified")["turns"] == 2


def test_an_undo_does_only_what_was_confirmed_and_a_redo_takes_it_back(night, page):
    project, run = night.project("killed"), f"/runs/{night.ids['killed']}"
    page.set_viewport_size(PHONE)
    night.open(page, "killed")
    press_by_keyboard(page, page.get_by_role("link", name="Undo"))
    expect(page.locator("#deleted code")).to_have_text(["also", "begun"])
    (project / "also").write_text("mine, written while the plan was open")
    press_by_keyboard(page, page.get_by_role("button", name="Undo"))
    expect(page.locator("#result")).to_contain_text("no longer what would change")
    expect(page.locator("#kept code")).to_have_text(["also"])
    assert (project / "begun").exists()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#result")).to_contain_text("Restored 0 files and deleted 1.")
    page.reload()  # which posts the form again
    expect(page.locator("#result")).to_contain_text("Restored 0 files and deleted 1.")
    assert (project / "also").exists() and not (project / "begun").exists()

    api, redo = night.server.api, f"/api{run}/redo"
    plan = checked(night.server, "/api/runs/{id}/redo", api.get(redo))
    assert plan["files"] == {"restored": ["begun"]}
    assert [api.post(redo, json=body).status_code for body in ({}, {"plan": "0"})] == [400, 409]
    checked(night.server, "/api/runs/{id}/redo", api.post(redo, json={"plan": plan["id"]}))
    assert (project / "begun").exists()


def test_no_signed_link_lands_discards_or_undoes(night):
    for action in ACTIONS:
        with at_home(night.stage):
            link = action_path(night.ids["branched"], action)
            link += f"/{tickets.issue(link, 60)}"
        assert night.server.stranger.post(link).status_code == 404
        for base in ("", "/api"):
            path = f"{base}/runs/{night.ids['branched']}/{action}"
            assert night.server.stranger.post(path).status_code == 401


def test_a_conflict_is_handed_back_and_the_work_then_lands_and_is_discarded(night, page):
    project = night.project("branched")
    (project / "app.py").write_text("mine\n")
    night.git("branched", "commit", "-qam", "Mine")
    night.open(page, "branched")
    page.get_by_role("link", name="Land").click()
    expect(page.locator("#plan")).to_contain_text("The work conflicts")
    expect(page.locator("#blocking code")).to_have_text(["app.py"])
    expect(page.get_by_role("button", name="Land")).to_have_count(0)
    page.get_by_role("link", name="Hand back").click()
    page.get_by_role("button", name="Hand back").click()
    expect(page.locator("#result")).to_contain_text("Codex is at work on merging")
    assert night.settles("branched", "verified")["turns"] == 2

    (project / "test_app.py").write_text("# Later\n")
    night.git("branched", "commit", "-qam", "Later")
    night.open(page, "branched", "/land")
    expect(page.locator("#plan")).to_contain_text("so they run first")
    expect(page.locator("#changed code")).to_have_text(["app.py", "new.py"])
    assert (project / "app.py").read_text() == "mine\n"
    press_by_keyboard(page, page.get_by_role("button", name="Land"))
    expect(page.locator("#result")).to_contain_text("Landed in")
    assert (project / "app.py").read_text() == "merged\n"

    page.get_by_role("link", name="Discard").click()
    expect(page.locator("#plan")).to_contain_text("has no work that has yet to land")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator("#result")).to_contain_text("is discarded")
    assert "hi-codex/" not in night.git("branched", "branch")
