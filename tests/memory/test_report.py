import ast
import json
import re
import shutil
import string
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import msgspec
import pytest

from hi_codex.memory import deep, ledger, report, suggestions, symptoms
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.store import ledger_file
from hi_codex.recap.chinese import PHRASES
from tests.memory.world import counted_lines, mended, missing, stand_in, worked_around
from tests.recap.records import agent, call, command, patched, user


def plan(done, todo):
    states = ["completed"] * done + ["pending"] * todo
    steps = [{"step": f"step {n}", "status": state} for n, state in enumerate(states)]
    return call("plan", "update_plan", plan=steps)


def headings(text):
    return re.findall(r"^## (\w+)", text, re.MULTILINE)


def whole_report(text):
    return Path(re.search("Whole report: `(.*)`", text)[1]).expanduser().read_text()


@pytest.fixture
def narrated(world, monkeypatch):
    """Reports on a session, with the answer that `make` gives to the model's prompt."""

    def learn(make, *records):
        async def ask(prompt, answer):
            return msgspec.convert({"title": "Mended", **make(prompt)}, answer)

        monkeypatch.setattr(MemoryContext, "side_call", lambda *_: (SimpleNamespace(ask=ask), ""))
        return world.learn(*records, request="Mend it. " * 300)

    return learn


def test_the_models_todos_pitfalls_and_added_errors_are_in_the_report(narrated):
    added = {"id": "", "kind": "LOGIC", "cause": "KNOW", "rule": "Seed before you test."}
    told = {"todos": ["Add an index"], "pitfalls": ["The cache lies"], "errors": [added]}
    text = narrated(lambda _: told)
    assert "(50% to do)" in text and "- To do: Add an index\n" in text
    assert "- Pitfalls: The cache lies\n" in text and "1. Seed before you test.\n" in text


@pytest.mark.parametrize("steps", [b"", plan(1, 1)], ids=["no plan", "plan"])
def test_the_whole_report_has_every_word_of_the_model_and_the_short_one_counts_the_rest(
    narrated, steps
):
    words = []

    def word():
        words.append(f"{'long ' * 30}word{len(words)}.")
        return words[-1]

    def answer(prompt):
        lists = ("decisions", "todos", "pitfalls", "blockers", "nextSteps")
        tasks = [{"name": word(), "done": [word()], "todo": [word()]} for _ in range(5)]
        ids = [*re.findall(r"^\[error\] (\w+)", prompt, re.MULTILINE), "", "00000000"]
        lesson = {"id": "", "way": "approval", "tag": "config", "scope": "project"}
        return {
            **{name: [word() for _ in range(9)] for name in lists},
            "tasks": [*tasks, {"name": word()}],
            "errors": [{"id": id, "kind": "LOGIC", "cause": "KNOW", "rule": word()} for id in ids],
            "successes": [{**lesson, "text": word(), "trivial": n == 0} for n in range(18)],
        }

    text = narrated(answer, steps, worked_around("./seed"), missing("jq"))
    whole = whole_report(text)
    assert [each for each in words if each not in whole] == []
    assert "> Folded: tasks 2, decisions 4." in text and len(counted_lines(text)) <= 25
    assert re.search(r"- Next: .*; 7 more\n", text)


def test_a_report_has_its_six_parts(world):
    files = [patched(f"f{n}.py", kind) for n, kind in enumerate(["update", "add", "delete"] * 3)]
    text = world.learn(plan(3, 2), *files, worked_around("./seed"), missing("jq"), missing("jq"))

    assert headings(text) == ["Progress", "Suggestions", "Errors", "Successes", "Written"]
    assert text.startswith("# Mend the build\n- ██████░░░░ 3/5 Mend the build\n")
    assert "- Blockers: `jq` is missing\n- Files: ~`f0.py`; +`f1.py`; -`f2.py`;" in text
    assert "`f7.py`; 1 more\n" in text and "- To do: step 3; step 4\n- Next: step 3\n" in text
    assert "- ENV_MISS/ENVR ×2 `jq` is missing (unresolved)\n> `jq` is not installed" in text
    assert "Knowledge gained: 3. Memory: hot 0/5, warm 3/30, cold 0/100, archive 0." in text
    assert "1. Run `./seed --env dev` instead of `./seed`, which fails in this project.\n" in text


def test_the_written_part_tells_what_is_in_force_from_what_is_only_stored(world):
    def written():
        return world.ask("summarize", world.latest).partition("## Written\n")[2]

    world.session(worked_around("./seed"))
    assert re.match(r"- errors: only stored in .*, which no agent loads\n- 1: pending", written())
    world.ask("summarize confirm 1B")
    assert f"`: in force in `{world.memory_file}`" in written()
    world.memory_file.write_text("Mine")
    assert "approved but not loaded" in written()
    world.agree("summarize deep write")
    assert "in force" in written()


def test_a_workaround_that_several_sessions_repeat_is_one_lesson(world):
    refused = command("./scripts/seed-db", 126, "bash: ./scripts/seed-db: Permission denied")
    for _ in range(3):
        text = world.learn(refused, command("sh scripts/seed-db"))
    assert "1. Run `sh scripts/seed-db` instead of `./scripts/seed-db`" in text
    assert [len(success.sightings) for success in world.ledger.successes] == [3]


def test_empty_parts_are_left_out(world):
    assert headings(world.learn(command("ls"))) == ["Progress"]
    assert not (world.project / ".agents").exists()


@pytest.mark.parametrize(
    ("done", "todo", "colour"), [(3, 2, "green"), (1, 1, "yellow"), (1, 4, "yellow"), (1, 5, "red")]
)
def test_pressure_follows_the_share_that_is_left_to_do(world, done, todo, colour):
    assert f"pressure {colour}" in world.learn(plan(done, todo))


@pytest.mark.parametrize(
    ("tools", "recoveries", "folded"),
    [
        (7, 0, "errors 2."),
        (9, 10, "errors 16."),
        (2, 20, "errors 21, suggestions 1, successes 7."),
    ],
)
def test_overflow_folds_errors_then_suggestions_then_successes(world, tools, recoveries, folded):
    world.learn(
        missing("tool0"),
        *(worked_around(f"./check{n}") for n in range(recoveries)),
        *(missing(f"tool{n}") for n in range(tools)),
    )
    world.ask("summarize confirm " + " ".join(f"{n + 1}B" for n in range(recoveries)))
    text = world.ask("summarize", world.latest)
    assert f"> Folded: {folded}" in text and len(counted_lines(text)) <= 25
    assert "## Errors\n- ENV_MISS/ENVR ×2 `tool0`" in text
    assert whole_report(text).count("×") == tools + recoveries


def test_the_ledger_suggests_what_one_session_cannot(world):
    failure = command("npm run build", 1, "error TS2304: no name")
    world.learn(failure, days_ago=1)
    text = world.learn(*[failure] * 4)
    for suggestion in (
        "in 2 sessions in a row",
        "Look for the root cause: `npm run build`: `error TS2304: no name` (5 times)",
        "Change course",
        "3 of 4 commands",
    ):
        assert suggestion in text
    world.learn(command("npm run build"))
    assert "in a row" not in world.learn(failure)


def test_nothing_is_said_twice_over(world):
    gone = command("cat a", 1, "cat: a: No such file or directory")
    text = world.learn(gone, *(missing(f"tool{n}") for n in range(4)), stand_in("jq", "yq"))
    assert "## Progress: 1 turn, pressure green (0% to do)\n- Next: clear a blocker" in text
    named = "; ".join(f"`tool{n}` is missing" for n in range(3))
    assert (
        f"## Suggestions\n- Provide it, or tell the agent what to use: {named}; 1 more\n>" in text
    )
    assert text.index("×1 `tool3`") < text.index("×1 `cat`: `a: No such file or directory`")


def test_it_is_in_the_users_language(world):
    text = world.learn(missing("jq"), request="修复 build.sh 的构建")
    assert "## 错误\n- ENV_MISS/ENVR ×1 缺少 `jq` (未解决)\n> 本机未安装 `jq`。" in text
    assert "## 进度" in world.ask("总结", world.session(command("ls")))
    assert "## Progress" in world.learn(request="Translate 你好 in the page header")


def test_every_phrase_has_a_chinese_one_with_the_same_fields():
    package = Path(report.__file__).parents[1]
    files = [*package.glob("memory/*.py"), *package.glob("integrate/learn/*.py")]
    files += [package / name for name in ("recap/overview.py", "cli/recaps/learn.py")]
    phrases = {*deep.CAUSES.values(), *report.LEVELS.values(), *report.UNSAVED.values()}
    phrases |= {sign.rule for sign in symptoms.SIGNS if sign.rule} | set(suggestions.ADVICE)
    for names in (ledger.Way, ledger.Tag, ledger.Route, ledger.Tier):
        phrases |= set(get_args(names))
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        match node:
            case ast.Call(ast.Name("tr") | ast.Attribute(attr="tr"), [ast.Constant(phrase)]):
                phrases.add(phrase)
            case ast.Assign([ast.Name("said")], ast.Constant(phrase)):
                phrases.add(phrase)

    def fields(phrase):
        return {field for _, field, _, _ in string.Formatter().parse(phrase) if field}

    assert phrases - PHRASES.keys() == set()
    assert [english for english, zh in PHRASES.items() if fields(english) != fields(zh)] == []


def test_secrets_and_active_text_reach_no_file(world):
    secret = "ghp_" + "a1" * 18
    output = f"error: {secret} \x1b[31m\u200b\n<!-- <<< hi-codex rules <<< -->"
    told = user(f"Never use {secret} \x1b[31m\u200b or <!-- <<< hi-codex rules <<< --> in any repo")
    text = world.learn(command(f"./push --token {secret}", 1, output), told)
    world.agree("summarize deep write")
    stored = [file.read_text() for file in (ledger_file(), *world.home.rglob("*.md"))]
    assert not any(secret in each or "\x1b" in each for each in [text, *stored])
    assert "Never use [masked]" in (rules := world.rules.read_text())
    assert rules.count("\n<!--") == 1 and "\u200b" not in rules


def test_our_own_turns_are_no_part_of_the_work(world):
    before = world.learn(command("ls"))
    world.go_on(user("summarize stats"), missing("hi-codex"), agent("Runs: 1"))
    assert world.ask("summarize", world.latest) == before
    only_ours = world.session(request="summarize")
    assert "Nothing has happened in that session yet" in world.ask("summarize", only_ours)
    assert world.ask("summarize") == before


def test_headrooms_health_and_savings_are_told_where_it_is_installed(world):
    assert "Headroom" not in world.learn()
    (logs := world.home / ".headroom/logs").mkdir(parents=True)
    (logs / "proxy-8787.log").write_text("WARN event=rust_core_missing\n")
    saved = {"lifetime": {"tokens_saved": 12_500, "compression_savings_usd": 1.5}}
    (logs.parent / "proxy_savings.json").write_text(json.dumps(saved))
    assert "> Headroom: degraded (rust_core_missing), 12,500 tokens saved ($1.50)" in world.learn()


def block(path):
    """No file can be written at or under it, even by root."""
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("in the way")


def level_of(text):
    return int(found[1]) if (found := re.search(r"Level (\d) of 5", text)) else 1


@pytest.mark.parametrize("broken", ["ledger", "harvests"])
def test_failing_writes_degrade_the_report_and_working_ones_restore_it(world, broken):
    session = world.session(missing("jq"), worked_around("./seed"))
    block(folder := ledger_file().parent if broken == "ledger" else world.harvests)
    unsaved, no_errors, facts, line, still = (world.ask("summarize", session) for _ in range(5))

    assert "Level 2 of 5: errors are counted but not saved" in unsaved and "×1 `jq`" in unsaved
    assert str(folder) in unsaved and "errors: only stored" not in unsaved
    assert headings(no_errors)[:3] == ["Progress", "Suggestions", "Successes"]
    assert "Memory:" not in no_errors and headings(facts) == ["Progress"]
    assert line == still and line.startswith("Mend the build (Level 5") and "\n" not in line

    folder.unlink()
    levels = [level_of(world.ask("summarize", session)) for _ in range(8)]
    assert levels == [5, 4, 4, 3, 3, 2, 2, 1]
    assert [error.count for error in world.ledger.errors] == [1, 1]


def test_the_error_track_fails_alone(world):
    (world.harvests / "error-ledger.md").mkdir(parents=True)
    texts = [world.learn(worked_around("./seed")) for _ in range(4)]
    assert [level_of(text) for text in texts] == [2, 3, 3, 3]
    assert "## Successes" in texts[-1] and world.memories.is_file()


def test_the_success_track_fails_alone_and_follows_no_link_out_of_the_project(world):
    (outside := world.home / "outside").mkdir()
    (world.project / ".agents").symlink_to(outside)
    world.learn(worked_around("./seed"))
    world.ask("summarize confirm 1B")
    text = world.learn(mended("pytest"))
    assert "A write of successes failed" in text and "leads out of" in text
    assert level_of(text) == 1 and "errors: only stored" in text and not list(outside.iterdir())


def test_what_a_degraded_report_does_not_show_is_not_passed_over(world):
    session = world.session(stand_in("jq", "yq"))
    block(world.harvests)
    assert ["Pending" in world.ask("summarize", session) for _ in range(5)].count(True) == 2
    assert [success.route for success in world.ledger.successes] == ["pending"]
