import io
import re
import sys

import pytest

from hi_codex.cli.app import dispatch
from tests.memory.world import go_ahead, mended, missing, stand_in, worked_around
from tests.recap.records import command, user


def test_a_report_writes_nothing_that_an_agent_loads(world):
    for _ in range(5):
        text = world.learn(missing("jq"), worked_around("./seed"), stand_in("rg", "grep"))
    assert "`summarize deep write` makes a rule of what keeps coming back: `jq`" in text
    assert "`jq` is not installed" in world.ask("summarize deep write")
    assert not world.rules.exists() and not world.memory_file.exists()


@pytest.mark.parametrize(
    ("days", "promoted"), [([2, 1], False), ([40, 15, 1], False), ([40, 13, 1], True)]
)
def test_an_error_is_promoted_once_it_has_recurred_twice_in_14_days(world, days, promoted):
    for days_ago in days:
        world.learn(*[missing("jq")] * 3, days_ago=days_ago)
    world.ask("summarize deep write --yes")
    assert world.rules.exists() == promoted


@pytest.mark.parametrize("own", [b"# Mine\n", b"\xef\xbb\xbf# \xe6\x88\x91\r\n\r\ncaf\xe9\r\n"])
def test_text_outside_the_block_is_never_touched(world, own):
    (kept := world.home / "dotfiles.md").write_bytes(own)
    world.rules.symlink_to(kept)
    assert "and read it back" in world.make_rule("jq")
    kept.write_bytes(kept.read_bytes() + b"After\n")
    world.make_rule("yq")
    assert world.rules.is_symlink() and kept.read_bytes().count(b"is not installed") == 2
    world.agree(f"summarize forget {' '.join(world.ledger.lessons)}")
    assert kept.read_bytes() == own + b"After\n"


def test_a_block_that_was_edited_by_hand_is_refused(world):
    world.make_rule("jq")
    world.rules.write_text(edited := world.rules.read_text().replace("`jq`", "`jq` (mine)"))
    assert "edited by hand" in world.ask("summarize deep write --yes")
    assert world.rules.read_text() == edited


def test_consent_holds_only_for_the_text_that_was_shown(world):
    for _ in range(3):
        world.learn(missing("jq"))
    line = go_ahead(world.ask("summarize deep write"))
    world.learn(worked_around("./seed"))
    again = world.ask(line)
    assert "has changed since it was shown" in again
    assert not world.rules.exists()
    world.ask(go_ahead(again))
    assert "--env dev" in world.memory_file.read_text() and "`jq`" in world.rules.read_text()


def test_a_sixth_rule_demotes_the_oldest_for_good(world):
    world.make_rule("oldest")
    for _ in range(3):
        world.learn(*(missing(f"tool{n}") for n in range(5)))
    assert "Demotes: `oldest`" in world.ask("summarize deep write --yes")
    assert "oldest" not in (rules := world.rules.read_text()) and rules.count("\n- ") == 5
    assert world.ask("summarize deep write").startswith("Nothing to write")


def test_consent_to_a_chinese_preview_may_be_given_in_english(world):
    for _ in range(3):
        world.learn(*(missing(f"tool{n}") for n in range(6)))
    line = re.search("请发送：`(summarize .*)`", world.ask("总结 深度 写入"))[1]
    assert "and read it back" in world.ask(line)


def test_a_rule_that_finds_no_room_is_named(world):
    for _ in range(3):
        world.learn(*(missing(f"tool{n}") for n in range(6)))
    assert world.ask("summarize deep write").startswith("No room for: `tool5` is not installed")


def test_a_lesson_is_one_whatever_the_language_of_the_report(world):
    for request in ("Mend the build", "修复构建"):
        world.learn(
            worked_around("./seed"), stand_in("jq", "yq"), user("Never use npm."), request=request
        )
    assert [len(success.sightings) for success in world.ledger.successes] == [2, 2, 2]


def test_a_name_too_long_for_a_skill_is_no_skill(world):
    assert "> Pending" in world.learn(worked_around(f"/a/skills/{'x' * 70}/run.sh"))


def test_each_block_is_bounded(world):
    long_ones = (user(f"In all my projects, never use {n}{'𠮷' * 100}.") for n in range(5))
    world.learn(*long_ones, *(worked_around(f"./check{n}") for n in range(12)))
    world.agree("summarize deep write")
    assert 1_500 < len(world.rules.read_bytes()) <= 2_000
    assert 0 < world.rules.read_text().count("\n- ") < 5
    assert world.memory_file.read_text().count("\n- ") == 10


def test_commit_takes_that_file_alone(world):
    (world.project / "staged.txt").write_text("mine")
    world.git("add", "staged.txt")
    world.learn(worked_around("./seed"), stand_in("jq", "yq"))
    text = world.agree("summarize deep write --commit")
    assert "`~/.codex/AGENTS.md` is in no git repository" in text
    assert world.git("show", "--name-only", "--format=") == "AGENTS.md\n"
    assert "A  staged.txt" in world.git("status", "--short")


def test_a_link_out_of_the_project_is_not_followed(world):
    world.memory_file.symlink_to(world.home / ".profile")
    world.learn(worked_around("./seed"))
    assert "leads out of" in world.ask("summarize deep write --yes")
    assert not (world.home / ".profile").exists()


def test_the_user_is_told_when_codex_will_not_load_a_rule(world):
    world.rules.with_name("AGENTS.override.md").write_text("Mine")
    assert "Not loaded, as Codex loads `~/.codex/AGENTS.override.md`" in world.make_rule("jq")
    world.memory_file.write_text("Mine\n" * 7_000)
    world.learn(worked_around("./seed"))
    assert "only the first 32 KiB" in world.agree("summarize deep write")


def test_only_a_program_that_the_machine_lacks_becomes_a_global_rule(world):
    inner = command("./build.sh", 127, "./build.sh: line 3: protoc: command not found")
    broken = command("./deploy.sh", 1, "error: DB_URL is not set")
    installed = missing("jq") + command("apt-get install jq") + command("jq")
    for _ in range(3):
        world.learn(inner, broken, installed, mended("pytest"), worked_around("./seed.sh"))
    world.agree("summarize deep write")
    assert not world.rules.exists()
    assert re.findall("^- .*", world.memory_file.read_text(), re.MULTILINE) == [
        "- Run `./seed.sh --env dev` instead of `./seed.sh`, which fails in this project."
    ]


def test_confirm_settles_each_pending_lesson(world):
    told = user("Never use npm here. From now on, write short sentences.")
    text = world.learn(stand_in("jq", "yq"), worked_around("./seed"), told)
    assert "3. Never use npm here.\n> [convention] instruction. A global, B project" in text
    for bad in ("1A 9B", "1A 2X", "1A 1B"):
        world.ask(f"summarize confirm {bad}")
    assert world.ask("summarize confirm").count("A global") == 4

    assert "3C Never use npm here. → skipped" in world.ask("summarize confirm 1a，2B 3C 4A")
    memories, rules = world.home / ".codex/memories", world.rules.read_text()
    assert "`yq`" in (memories / "hi-codex-lessons.md").read_text() and "`yq`" in rules
    assert "short" in (memories / "hi-codex-preferences.md").read_text() and "short" in rules
    assert "./seed" in world.memories.read_text() and "./seed" in world.memory_file.read_text()
    assert "`yq`" not in world.memory_file.read_text() and "./seed" not in rules
    assert "Pending" not in world.ask("summarize", world.latest)
    assert len(world.ledger.successes) == 3


def test_what_was_skipped_or_forgotten_stays_away(world):
    happenings = [stand_in("python", "python3"), worked_around("./seed"), missing("jq")]
    for _ in range(2):
        world.learn(*happenings, user("Never use npm here."))
    world.ask("summarize confirm 1C 2B 3C")
    world.learn(*happenings)
    world.agree("summarize deep write")
    rules = [name for name, lesson in world.ledger.lessons.items() if lesson.scopes]
    world.agree(f"summarize forget {' '.join(rules)}")
    world.ask("summarize compact")

    for _ in range(3):
        text = world.learn(*happenings, user("Please don't use npm in this repo"))
    assert len(rules) == 2 and "Pending" not in text and "makes a rule" not in text
    assert world.ask("summarize deep write").startswith("Nothing to write")
    assert not world.rules.exists() and not world.memory_file.exists()


def test_a_lesson_that_one_project_skipped_is_still_offered_in_another(world):
    world.learn(user("Never use npm here."))
    world.ask("summarize confirm 1C")
    world.project = world.home
    assert "1. Never use npm here." in world.learn(user("Never use npm here."))


@pytest.mark.parametrize(
    ("letter", "kept"), [("A", {"yq"}), ("B", {"gojq"}), ("C", {"yq", "gojq"})]
)
def test_a_conflict_keeps_the_old_the_new_or_both(world, letter, kept):
    world.learn(stand_in("jq", "yq"))
    world.ask("summarize confirm 1B")
    text = world.learn(stand_in("jq", "gojq"))
    assert "Conflicts with: Use `yq`" in text and "A keep the old" in text
    world.ask(f"summarize confirm 1{letter}")
    for file in (world.memories, world.memory_file):
        assert {tool for tool in ("yq", "gojq") if f"`{tool}`" in file.read_text()} == kept


def test_a_lesson_passed_over_three_times_is_filed_but_never_loaded(world):
    texts = [world.learn(stand_in("jq", "yq")), *(world.learn() for _ in range(3))]
    assert ["> Pending" in text for text in texts] == [True, True, True, False]
    assert "- [auto] `" in texts[-1] and "[auto]" in world.memories.read_text()
    world.ask("summarize deep write --yes")
    assert not world.memory_file.exists()


def test_a_skills_lesson_goes_to_that_skill_if_it_exists(world):
    (skill := world.home / ".agents/skills/pdf").mkdir(parents=True)
    (skill / "SKILL.md").write_text("PDF")
    text = world.learn(
        worked_around("~/.agents/skills/pdf/split.sh"), worked_around("/no/skills/such/merge.sh")
    )
    learned = skill / "references/learned/hi-codex-lessons.md"
    assert "split.sh" in learned.read_text() and "merge.sh" in text.partition("> Pending")[2]
    world.agree("summarize forget")
    assert not learned.exists()


def test_lessons_asks_before_it_replaces_or_displaces_a_rule(world, monkeypatch, capsys):
    def review(*answers):
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(answers) + "\n\n"))
        assert dispatch(["lessons"]) == 0
        return capsys.readouterr().out

    world.learn(stand_in("jq", "yq"))
    assert "Pending:\n" in review("g") and not world.rules.exists()  # nobody can be asked
    monkeypatch.setattr("hi_codex.cli.recaps.lessons.on_terminal", lambda: True)
    review("g")
    world.learn(stand_in("jq", "gojq"))
    assert "Conflicts with: Use `yq`" in review("g", "y")
    assert "`gojq`" in world.rules.read_text() and "`yq`" not in world.rules.read_text()

    world.learn(*(user(f"Never use tool{n}.") for n in range(5)))
    assert "no room unless this rule is only stored from now on: Use `gojq`" in review(*"gggggn")
    assert "`gojq`" in world.rules.read_text()
    review("g", "y")
    assert "`gojq`" not in (rules := world.rules.read_text()) and rules.count("\n- ") == 5

    listing = review(next(each.id for each in world.ledger.successes if "tool0" in each.text), "d")
    assert re.search("Only stored in .*:\n.*`gojq`", listing)
    assert "tool0" not in world.rules.read_text()
