import json
import re

import pytest

from tests.integrate.support import trust_hooks
from tests.memory.world import counted_lines
from tests.rig.stage import tool_outputs
from tests.rig.terminal import Terminal

FAILING = [{"run": "frobnicate --all"}, {"say": "It is not there."}]


def session(stage, steps, *words):
    """Returns its first request to the model, as text."""
    first = len(stage.turns)
    stage.script = lambda _: steps[len(stage.turns) - first - 1]
    result = stage.run("codex", "exec", *words, seconds=90)
    assert result.code == 0, result.stderr
    return "\n".join(
        part.get("text", "")
        for item in stage.turns[first]["input"]
        for part in item.get("content", [])
    )


def answer_with(stage, make):
    """`make` is given the side call's prompt."""
    stage.narrate = lambda request: {
        "say": json.dumps(make(request["input"][-1]["content"][0]["text"]))
    }


def name_the_error(prompt):
    [name] = re.findall(r"^\[error\] (\w+)", prompt, re.MULTILINE)
    rule = {"kind": "ENV_MISS", "cause": "ASSU", "rule": "Never call frobnicate."}
    return {"title": "A tool was missing", "errors": [{"id": name, **rule}]}


@pytest.mark.parametrize(
    ("options", "rule"),
    [(["--no-model"], "`frobnicate` is not installed"), ([], "Never call frobnicate.")],
)
def test_the_loop_closes(staged, options, rule):
    stage = staged([])
    answer_with(stage, name_the_error)

    def work_and_learn(steps):
        request = session(stage, steps, "Tidy up. " + "Take care. " * 200)
        assert stage.hi("summary", "--learn", *options).code == 0
        return request

    def record():
        return (stage.home / ".agents/skills/summarize/harvests/error-ledger.md").read_text()

    assert not any(rule in work_and_learn(FAILING) for _ in range(3))
    terminal = Terminal(stage, "hi-codex", "summarize", "deep", "write", *options, columns=200)
    terminal.expect("Go ahead?")
    assert rule in terminal.text and not (stage.codex_home / "AGENTS.md").exists()
    terminal.enter("y")
    assert terminal.finish() == 0 and "recurrences 0; clean sessions 0" in record()

    assert rule in work_and_learn([{"run": "true"}, {"say": "Done."}])
    assert "recurrences 0; clean sessions 1" in record()
    work_and_learn(FAILING)
    assert "recurrences 1; clean sessions 0" in record()
    assert len(stage.asides) == (0 if options else 5)


def test_what_the_user_approves_on_a_terminal_is_loaded_and_nothing_else(staged):
    stage = staged([])
    sandboxed, done = ("-s", "workspace-write"), [{"say": "Done."}]
    said = "Never use npm here. Always run tox. Never edit vendor/. Never push to main."
    session(stage, done, *sandboxed, said)
    assert stage.hi("summarize", "--no-model").code == 0
    assert "Pending:\n" in stage.hi("lessons").stdout

    terminal = Terminal(stage, "hi-codex", "lessons", columns=200)

    def answer(rule, typed):
        terminal.expect(f"{rule}\nSuggested: this project\nApprove")
        terminal.enter(typed)

    answer("Never use npm here.", "p")
    answer("Always run tox.", "e")
    terminal.expect("Rule: Always run tox.")
    terminal.enter(" Do it last.")
    answer("Do it last.", "g")
    answer("Never edit vendor/.", "d")
    answer("Never push to main.", "")
    terminal.expect("Enter ends")
    terminal.enter("")
    assert terminal.finish() == 0

    request = session(stage, done, *sandboxed, "Go on")
    assert "Never use npm here." in request and "vendor/" not in request
    assert "Never push to main." not in request
    elsewhere = session(stage, done, *sandboxed, "--skip-git-repo-check", "-C", stage.home, "Hi")
    assert "Always run tox. Do it last." in elsewhere and "Never use npm" not in elsewhere
    assert stage.hi("lessons").stdout.count("In force in") == 2


def test_the_hook_finds_the_trigger_after_an_editors_context(staged):
    stage = staged([])
    assert stage.hi("summarize", "--enable", "--yes").code == 0
    trust_hooks(stage)
    context = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"
    request = session(stage, [{"say": "Here it is."}], f"{context}summarize stats\n")
    assert "has already carried out" in request and "Runs: 0; sessions: 0" in request


def test_in_sandboxed_codex_the_hook_does_the_work(staged):
    stage = staged([])
    assert stage.hi("summarize", "--enable", "--yes").code == 0
    trust_hooks(stage)
    sandboxed, relay = ("-s", "workspace-write"), [{"say": "Here it is."}]

    assert "has already carried out" not in session(
        stage, FAILING, *sandboxed, "summarize the logs"
    )
    assert not list(stage.home.rglob("ledger.json"))
    request = session(stage, relay, *sandboxed, "resume", "--last", "总结")
    assert "has already carried out" in request and "缺少 `frobnicate`" in request
    assert "summarize/SKILL.md" in request
    assert "seen in" not in (fresh := session(stage, relay, *sandboxed, "summarize"))
    assert "×1 `frobnicate` is missing" in fresh
    assert len(json.loads(next(stage.home.rglob("ledger.json")).read_text())["sessions"]) == 1


def test_an_answer_too_long_for_a_hook_loses_only_its_end_and_says_where_that_is(staged):
    stage = staged([])
    assert stage.hi("summarize", "--enable", "--yes").code == 0
    trust_hooks(stage)
    failures = "".join(f"$ ./job{n}\nerror: {'错' * 90}\nexit 1\n" for n in range(30))
    (stage.root / "notes").write_text(failures)
    stage.run("sh", "-c", "hi-codex summarize --notes --no-model < ../notes", seconds=90)

    request = session(stage, [{"say": "Here it is."}], "summarize ledger")
    start, path = re.search(
        r"(?s)(# Error ledger.*)…\nCodex takes.* in `~/(.*?)`", request
    ).groups()
    whole = (stage.home / path).read_text()
    assert whole.startswith(start) and whole == stage.hi("summarize", "ledger").stdout


def test_the_model_names_and_classifies_and_code_does_the_rest(staged):
    stage = staged([])
    session(stage, FAILING, "Tidy up. " + "Take care. " * 200)

    def success(text, scope, **more):
        return {"id": "", "text": text, "way": "approval", "tag": "config", "scope": scope, **more}

    tasks = [{"name": f"Task {n}", "done": ["a"], "todo": ["b"] * n} for n in range(6)]
    invented = {"id": "00000000", "kind": "LOGIC", "cause": "KNOW", "rule": "Invented."}
    successes = [
        success("Use tabs.", "project"),
        success("Answer briefly.", "preference"),
        success("Ran ls.", "project", trivial=True),
        success("Escape <b>it</b>.", "skill", skill="../../elsewhere"),
    ]
    told = {"title": "Tidied", "tasks": tasks, "errors": [invented], "successes": successes}
    told |= {
        key: [f"{key} {n}" for n in range(7)] for key in ("decisions", "blockers", "nextSteps")
    }
    answer_with(stage, lambda _: told)
    text = stage.hi("summarize").stdout
    assert len(stage.asides) == 1 and len(counted_lines(text)) <= 25
    assert "- ██████████ 1/1 Task 0\n" in text and "- ██░░░░░░░░ 1/4 Task 3\n- Blockers" in text
    assert text.count("- Decision") == 5 and "Next: nextSteps 0; nextSteps 1; 5 more\n" in text
    assert "4. Invented." in text and "trivial: Ran ls." in text
    assert "3. Escape \\<b>it\\</b>." in text
    assert stage.hi("summarize", "confirm", "1B", "2A", "3C", "4C").code == 0
    assert "briefly" in (stage.codex_home / "memories/hi-codex-preferences.md").read_text()
    assert "## Progress\n\n- ██████████ 1/1 Task 0" in stage.hi("summary").stdout

    session(stage, FAILING, "Indent it. " + "Take care. " * 200)

    def contradict(prompt):
        assert "[declined] Escape" in prompt
        old = re.search(r"\[known\] (\w+) Use tabs", prompt)[1]
        return {"title": "Again", "successes": [success("Use spaces.", "project", contradicts=old)]}

    answer_with(stage, contradict)
    assert "1. Use spaces.\n> Conflicts with: Use tabs." in stage.hi("summarize").stdout


def test_the_deep_looks_work_with_the_model_and_without(staged):
    stage = staged([])
    steps = [{"run": "./build.sh"}, {"say": "All is well."}]
    (stage.workspace / "build.sh").write_text("echo 'error: no linker'; exit 2")
    (stage.workspace / "build.sh").chmod(0o755)
    session(stage, steps, "Build it. Never use gold.")
    assert "no report to check yet" in stage.hi("summarize", "deep", "check").stderr
    stage.hi("summarize")

    answer_with(stage, lambda _: {"chains": [["no toolchain", "no linker", "no binary"]]})
    chains = stage.hi("summarize", "deep", "chain").stdout
    assert "process → `build.sh`: `error: no linker` ×1 → unresolved\n" in chains
    assert "- no toolchain → no linker → no binary" in chains

    def challenge(prompt):
        return {"challenges": [{"claim": re.search(r"\d/\d Build it", prompt)[0], "evidence": "2"}]}

    answer_with(stage, challenge)
    assert "- 1/1 Build it: 2" in stage.hi("summarize", "deep", "check").stdout
    doubts = stage.hi("summarize", "deep", "check", "--no-model").stdout
    assert "reads as done, but `build.sh` last failed" in doubts

    def verdicts(prompt):
        name = re.search(r"^\[lesson\] (\w+)", prompt, re.MULTILINE)[1]
        urls = ["https://example.invalid/ld", "javascript:alert(1)"]
        return {"verdicts": [{"id": name, "verdict": "confirmed", "urls": urls}]}

    answer_with(stage, verdicts)
    assert "made no web search" in stage.hi("summarize", "deep", "verify").stdout
    offered = ["web__run" in json.dumps(each) for each in stage.asides]
    assert offered == [False, False, True] and "Build it" not in json.dumps(stage.asides[-1])

    search = {"call": "web__run", "args": {"search_query": [{"q": "no linker"}]}}
    answer, asked = stage.narrate, stage.asides[-1]
    stage.narrate = lambda request: answer(asked) if tool_outputs(request) else search
    for words in (["deep", "verify"], ["knowledge"]):
        assert "confirmed: <https://example.invalid/ld>\n" in stage.hi("summarize", *words).stdout


def test_the_prompt_answers_the_trigger_and_spends_no_turn(staged):
    stage = staged(FAILING)
    stage.hi("Tidy up")
    lines = "printf 'summarize\\n总结 台账\\n' | hi-codex --resume"
    result = stage.run("sh", "-c", lines, seconds=90)
    assert "×1 `frobnicate` is missing" in result.stdout + result.stderr
    assert "错误台账" in result.stdout + result.stderr and len(stage.turns) == 2
