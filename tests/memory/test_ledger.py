import json
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest

from hi_codex.files import read_json
from hi_codex.memory.health import Health
from hi_codex.memory.ledger import DAY, Ledger
from hi_codex.memory.store import Store, ledger_file
from tests.memory.world import missing, stand_in, worked_around
from tests.recap.records import command

SAMPLES = Path(__file__).parents[1] / "samples/format-1"
FIRST_LINE_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    if "id" in request:
        content = request["params"].get("arguments", {}).get("content", "")
        text = json.dumps({"compressed": content.partition(chr(10))[0]})
        result = {"content": [{"text": text}]}
        print(json.dumps({"id": request["id"], "result": result}), flush=True)
"""


def values(data, path=()):
    """Each value with the keys that lead to it."""
    if isinstance(data, dict):
        return {each for key, inner in data.items() for each in values(inner, (*path, key))}
    return {(path, tuple(data) if isinstance(data, list) else data)}


def tiers(world):
    return {error.symptom.split("`")[1]: error.tier for error in world.ledger.errors}


def test_summarizing_a_session_again_replaces_its_entries(world):
    world.learn(missing("jq"))
    world.ask("summarize", world.latest)
    assert [(error.count, len(error.sightings)) for error in world.ledger.errors] == [(1, 1)]
    world.go_on(missing("jq"), command("apt-get install jq"), command("jq"))
    assert "×2 `jq` is missing (resolved)" in world.ask("summarize", world.latest)

    [project] = (folder for folder in world.harvests.iterdir() if folder.is_dir())
    assert {page.name for page in project.iterdir()} == {"errors.md", f"session-{world.latest}.md"}
    for page in (project / "errors.md", world.harvests / "error-ledger.md"):
        assert "count 2; sessions 1;" in page.read_text()


def test_parallel_writers_lose_nothing(world):
    sessions = [world.session(missing("jq"), missing(f"tool{n}")) for n in range(4)]
    line = [sys.executable, "-m", "hi_codex", "summarize", "--session"]
    writers = [subprocess.Popen([*line, each], stdout=subprocess.DEVNULL) for each in sessions * 2]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert sorted(error.count for error in world.ledger.errors) == [1, 1, 1, 1, 4]
    assert world.ledger.runs == 8 and not list(world.home.rglob("*.aside-*"))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda _: b"\xff\x00", lambda _: b"[]"]
)
def test_a_damaged_ledger_is_set_aside_and_so_are_its_pages(world, damage):
    world.learn(missing("jq"))
    ledger_file().write_bytes(damaged := damage(ledger_file().read_bytes()))
    assert "was set aside as" in world.learn(missing("yq"))
    assert [file.read_bytes() for file in ledger_file().parent.glob("*.aside-*")] == [damaged]
    assert "`jq`" in next(world.harvests.glob("error-ledger.md.aside-*")).read_text()
    assert list(tiers(world)) == ["yq"]


def test_an_edited_page_is_set_aside_but_other_line_ends_are_no_edit(world):
    world.learn(missing("jq"))
    page = world.harvests / "error-ledger.md"
    page.write_bytes(b"\xef\xbb\xbf" + page.read_bytes().replace(b"\n", b"\r\n"))
    assert "set aside" not in world.learn(missing("jq"))
    page.write_text(page.read_text() + "My own note\n")
    assert "set aside" in world.learn(missing("jq"))
    assert next(world.harvests.glob("*.aside-*")).read_text().endswith("My own note\n")


def test_a_newer_format_is_left_untouched_and_the_report_still_prints(world):
    ledger_file().parent.mkdir(parents=True)
    ledger_file().write_text('{"format": 2}')
    text = world.learn(missing("jq"))
    assert "×1 `jq`" in text and "has format 2" in text
    assert "has format 2" in world.ask("summarize deep write --yes")
    assert ledger_file().read_text() == '{"format": 2}'


@pytest.mark.parametrize(("name", "kind"), [("ledger", Ledger), ("memory-health", Health)])
def test_the_stored_sample_opens_whole(name, kind):
    sample = SAMPLES / f"{name}.json"
    opened = read_json(sample, kind, remedy="")
    assert values(json.loads(sample.read_bytes())) <= values(msgspec.to_builtins(opened))


def test_the_sample_ledger_still_serves_its_rule(world):
    ledger_file().parent.mkdir(parents=True)
    ledger_file().write_text((SAMPLES / "ledger.json").read_text())
    world.agree("summarize deep write")
    assert "`jq` is not installed" in world.rules.read_text()
    assert "Pending" not in world.learn(stand_in("rg", "ag"))


def test_what_an_older_version_approved_as_global_is_offered_for_loading(world):
    stored = json.loads((SAMPLES / "ledger.json").read_text().replace("/projects/shop", "/gone"))
    stored["lessons"]["446b8d42"] |= {"route": "global", "loadedIn": []}
    stored["lessons"]["bacaaa65"]["project"] = str(world.project)
    stored["blocks"] = {}
    ledger_file().parent.mkdir(parents=True)
    ledger_file().write_text(json.dumps(stored))
    world.agree("summarize deep write")
    assert "Use `ag`" in world.rules.read_text() and not world.memory_file.exists()


def test_overflow_moves_the_oldest_down_and_a_recurrence_brings_it_back(world):
    world.learn(*(missing(f"old{n}") for n in range(5)), days_ago=3)
    world.learn(*(missing(f"mid{n}") for n in range(100)), days_ago=2)
    text = world.learn(*(missing(f"new{n}") for n in range(30)), days_ago=1)
    assert "warm 30/30, cold 100/100, archive 5" in text
    assert {(name[:3], tier) for name, tier in tiers(world).items()} == {
        *(("old", "archive"), ("mid", "cold"), ("new", "warm"))
    }
    assert "warm 30/30, cold 100/100, archive 5" in world.learn(missing("old0"))
    assert tiers(world)["old0"] == "warm"


def test_a_cold_entry_is_archived_after_90_days_and_compact_drops_it(world):
    world.learn(missing("ancient"), days_ago=91)
    world.learn(missing("elderly"), days_ago=89)
    world.learn(*(missing(f"new{n}") for n in range(30)))
    assert (tiers(world)["ancient"], tiers(world)["elderly"]) == ("archive", "cold")

    assert "lessons 1, sessions 1" in world.ask("summarize compact")
    [archive] = (world.harvests / "archive").iterdir()
    assert "`ancient`" in archive.read_text() and "ancient" not in ledger_file().read_text()


def test_compact_adds_a_copy_from_headrooms_mcp_server(world, monkeypatch, request):
    tools = tempfile.TemporaryDirectory(dir="/var/tmp")  # the agent can write /tmp
    request.addfinalizer(tools.cleanup)
    world.learn(missing("jq"))
    (world.home / ".headroom").mkdir()
    monkeypatch.setenv("PATH", tools.name)
    assert "no Headroom copy: `headroom` is not on PATH" in world.ask("summarize compact")
    (server := Path(tools.name, "headroom")).touch(0o755)
    server.write_text(f"#!{sys.executable}\nraise SystemExit(1)")
    assert "gave no answer" in world.ask("summarize compact")

    server.write_text(f"#!{sys.executable}\n{FIRST_LINE_SERVER}")
    assert "Headroom copy: `~" in world.ask("summarize compact")
    [copy] = world.harvests.glob("archive/*.headroom.md")
    assert copy.read_text() == "# Error ledger" and len(list(copy.parent.iterdir())) == 4


def test_a_rule_that_has_been_clean_for_30_days_is_offered_for_demotion(world):
    world.make_rule("jq")
    assert "demotes it" not in world.learn()
    [rule] = (ledger := world.ledger).errors
    rule.promoted -= 31 * DAY
    for sighting in rule.sightings.values():
        sighting.time -= 31 * DAY
    Store().save(ledger)
    assert f"clean for 31 days. `summarize forget {rule.id}` demotes it" in world.learn()
    world.agree(f"summarize forget {rule.id}")
    assert tiers(world) == {"jq": "warm"} and not world.rules.exists()


def test_stats_ledger_and_knowledge_tell_what_is_held(world):
    assert "No error" in world.ask("summarize ledger")
    world.make_rule("jq")
    world.learn(missing("jq"), worked_around("./seed"))
    stats = world.ask("summarize stats")
    assert "Runs: 4; sessions: 4" in stats and "approved): 33% (1/3)" in stats
    assert "session): 50% (1/2)" in stats and "come back: 100% (1/1)" in stats
    assert "复发 1 次" in world.ask("总结 台账")
    assert "--env dev" in world.ask("summarize knowledge")
    found = world.ask("summarize knowledge JQ installed")
    assert "`jq`" in found and "./seed" not in found
    assert "No lesson matches" in world.ask("summarize knowledge cobol")


def test_forget_proposes_the_least_used_and_asks(world):
    world.learn(missing("often"), missing("sought"), missing("idle"))
    world.learn(missing("often"))
    first = next(iter(world.ledger.sessions))
    world.ask("summarize knowledge sought")
    proposal = world.ask("summarize forget")
    assert proposal.count("Forgets:") == 1 and "`idle`" in proposal and len(tiers(world)) == 3

    world.agree("summarize forget")
    world.ask("summarize", first)
    assert set(tiers(world)) == {"often", "sought"}
    assert "`idle`" not in (world.harvests / "error-ledger.md").read_text()
