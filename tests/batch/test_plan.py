import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.batch.plans.file import MAX_BYTES, read_plan
from hi_codex.batch.plans.order import MAX_TASKS
from hi_codex.batch.plans.plan import parse_plan
from hi_codex.errors import HiCodexError

PLANS = Path(__file__).parent / "plans"


def order(plan):
    return {task.id: task.depends_on for task in plan.tasks if not task.done}


def test_a_checklists_tasks_are_its_outermost_boxes():
    plan = read_plan(PLANS / "checklist.md")
    assert [(task.id, task.title, task.done, task.line) for task in plan.tasks] == [
        ("1", "Pin the dependencies", True, 9),
        ("2", "Read dates in any zone", False, 10),
        ("3", "Report skipped rows (depends on 2)", False, 13),
        ("4", "Write the café guide", False, 17),
    ]
    assert order(plan) == {"2": (), "3": ("2",), "4": ()}
    assert plan.preamble == "# Tonight\n\nKeep the public API as it is."
    dates, guide = plan.tasks[1].text, plan.tasks[3].text
    assert "add a test" in dates and "It lives in" in dates and "skipped" not in dates
    assert "an example, not a task" in guide and "It lives in" not in guide
    assert "put aside" not in guide


def test_ralphexs_sections_run_in_turn_with_its_validation_commands():
    plan = read_plan(PLANS / "ralphex.md")
    assert order(plan) == {"2": (), "2.5": ("2",)}
    assert plan.checks == ["make test", "make lint"]
    assert plan.tasks[1].title == "Refuse the excess" and "only an example" in plan.tasks[1].text
    assert "100 requests" in plan.preamble and "sliding window" in plan.preamble
    assert "support team" not in plan.preamble and "429" not in plan.preamble


def test_spec_kits_phases_wait_and_its_parallel_tasks_do_not():
    plan = read_plan(PLANS / "tasks.md")
    assert order(plan) == {
        "T002": (),
        "T003": ("T002",),
        "T004": ("T002",),
        "T005": ("T003", "T004"),
        "T006": ("T005",),
        "T007": ("T005", "T001"),
        "T008": ("T006", "T007"),
    }
    assert plan.tasks[5].title == "[US1] Model a bookmark"
    assert "save a bookmark" in plan.tasks[5].text
    assert "bookmark" not in plan.preamble.removeprefix("# Tasks: Bookmarks")


def test_a_ticked_task_does_not_break_the_order_around_it():
    plan = parse_plan("## Phase 1\n- [ ] T1 a\n- [x] T2 b\n- [ ] T3-MIN c\n- [ ] no id")
    assert order(plan) == {"T1": (), "T3-MIN": ("T1",), "4": ("T3-MIN",)}


SAVED_AS = {
    "a BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: re.sub(r"(?m)^  ", "\t", text).replace("- [", "-\t["),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no-break spaces": lambda text: text.replace("- [ ] ", "-\xa0[\xa0]\xa0"),
    "colours": lambda text: re.sub(r"(?m)^.+", "\x1b[1m\\g<0>\x1b[0m", text),
    "empty boxes": lambda text: text.replace("[ ]", "[]"),
    "indented": lambda text: re.sub(r"(?m)^", "  ", text),
    **{
        bullet: lambda text, bullet=bullet: re.sub(r"(?m)^( *)- ", rf"\g<1>{bullet} ", text)
        for bullet in ("*", "+", "•", "a.")
    },
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_plan_reads_the_same_however_it_is_saved(save, tmp_path):
    def meaning(path):
        plan = read_plan(path)
        return [(t.id, t.title, t.depends_on, t.done, t.line) for t in plan.tasks], plan.checks

    for sample in PLANS.glob("*.md"):
        (tmp_path / "plan.md").write_bytes(save(sample.read_text()).encode())
        assert meaning(tmp_path / "plan.md") == meaning(sample)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("3. [ ] a\n4. [ ] b", ["3", "4"]),
        ("1. [ ] a\n1. [ ] b", ["1", "2"]),
        ("- [ ] 1.1 a\n- [ ] 2.1 b", ["1.1", "2.1"]),
        ("- [ ] 1.5 seconds is too slow\n- [ ] b", ["1", "2"]),
        ("- [ ] **T010**: a\n- [ ] [T011b] b\n- [ ] T5000X9 c", ["T010", "T011b", "T5000X9"]),
        ("- Backend\n  - [ ] a\n  - [ ] b\n- [x](https://example.com)", ["1", "2"]),
        ("- [ ] a\n````\n```\n- [ ] b\n```\n````\n~~~\n- [ ] c\n~~~\n> - [ ] d", ["1"]),
        ("- [ ] **US-001**: a\n- [ ] [API-2] b\n- [ ] c", ["US-001", "API-2", "3"]),
        ("- [ ] **1. a**\n- [ ] Task 2: b\n- [ ] Step 3 - c\n- [ ] 4) d", ["1", "2", "3", "4"]),
        ("- [ ] #2 a\n- [ ] b\n- [ ] #7 c", ["2", "line2", "7"]),
        ("- [ ] UTF-8 support\n- [ ] 3 retries\n- [ ] 2FA", ["1", "2", "3"]),
        ("- [ ] P1: a\n- [ ] P1: b\n- [ ] P2: c", ["1", "2", "3"]),
        ("- [ ] 1. a\n- [ ] 1.1 b\n- [x] 2. c\n- [ ] 2.1 d", ["1", "2", "2.1"]),
        ("## Task A: a\n## Task #4: b\n## Task N + 1: c\n## Task two", ["A", "4", "N+1", "two"]),
        ("## Task 1 Build\n- [ ] a\n- [ ] b\n## 🔧 Task: Test\n- [ ] c", ["1", "2"]),
        ("# API-1: x\n## US-1: a\n- [ ] b\n- [ ] c\n## US-2: d\n- [ ] e", ["US-1", "US-2"]),
        ("### [x] 4. a\n### [ ] 5. b", ["4", "5"]),
        ("- [ ] 7. a\n- [ ] 8. b\n## Task 7 Notes\n## Task 8: b\nDetails", ["7", "8"]),
        ("- [ ] a\n```md\n```sh\n```\n- [ ] b\n```\n- [ ] c", ["1", "2"]),
        ("## Task 1 - a\n## Iteration 2a: b\n## Task list\n", ["1", "2a"]),
    ],
)
def test_ids(text, ids):
    assert [task.id for task in parse_plan(text).tasks] == ids


@pytest.mark.parametrize(
    ("remark", "named"),
    [
        ("(depends on T001, T003)", "T001 T003"),
        ("(Depends on: 1 and 3)", "T001 T003"),
        ("(depends on Task 2.)", "T002"),
        ("(depends on #2)", "T002"),
        ("(depends on `T002`)", "T002"),
        ("(depends on T001-T003)", "T001 T002 T003"),
        ("(depends on T001 for its 2 tables)", "T001"),
        ("(small, depends on t001)", "T001"),
        ("(depends on T001,\n  T002)", "T001 T002"),
        ("\n  - (depends on T003)", "T003"),
        ("\n  - pick a path (depends on the OS)", ""),
        ("— depends on T001 and T003", "T001 T003"),
        ("(after #2)", "T002"),
        ("(requires T001, T002)", "T001 T002"),
        ("(needs 3)", "T003"),
        ("(blocked by task 3)", "T003"),
        ("[deps: 1, 2]", "T001 T002"),
        ("once T002 is in", "T002"),
        ("（依赖 T001、T002）", "T001 T002"),
        ('(depends on "b")', "T002"),
        ("(depends on 1-2)", "T001 T002"),
        ("(depends on T001 through T003)", "T001 T002 T003"),
        ("\n  - **Depends on:** T001, T003", "T001 T003"),
        ("\n  - **Dependencies**: Task 2", "T002"),
        ("\n  - _Prerequisites: 1, 2_", "T001 T002"),
        ("\n  Blocked by:\n  - T001\n  - T003", "T001 T003"),
        ("\n  Dependencies: none (T001 is unrelated)", ""),
        ("(after 3 retries)", ""),
        ("(needs 2+ nodes)", ""),
        ("(requires Python 3)", ""),
        ("stops after 2", ""),
        ("is not blocked by T001", ""),
        ("explain `(depends on T099)`", ""),
    ],
)
def test_named_dependencies(remark, named):
    plan = parse_plan(f"- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c\n- [ ] T004 d {remark}")
    assert plan.tasks[-1].depends_on == tuple(named.split())


def test_validation_commands_may_be_a_code_block():
    block = "```sh\n# all\n$ make \\\n  test\ncd web && npm test\n```\n- [ ] `make lint`"
    plan = parse_plan(f"- [ ] a\n## Validation commands\n{block}")
    assert plan.checks == ["make test", "cd web && npm test", "make lint"]
    assert len(plan.tasks) == 1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- [ ] a (depends on 2)\n- [ ] b (depends on 3)\n- [ ] c (depends on 1)",
         ":1: .*1 → 2 → 3 → 1"),
        ("- [ ] a\n- [ ] b (depends on 2)", ":2: .*circle: 2 → 2"),
        ("### Task 1: a (depends on 2)\n### Task 2: b", ":1: .*also waits for those above"),
        ("- [ ] a\n- [ ] b\n  (depends on T009)", ":3: Task 2 depends on T009, but no task"),
        ("- [ ] a\n- [ ] b (depends on the schema)", ':2: .*"the schema", which is not the id'),
        ("- [ ] #5 a\n- [ ] #6 b (depends on #1)", ":2: Task 6 depends on #1, but no task"),
        ("- [ ] a\n- [ ] b (blocked by #456)", ":2: Task 2 depends on #456, but no task"),
        ("- [ ] #5 a\n- [ ] #5 b\n- [ ] c (depends on #5)", ":3: .*lines 1 and 2 are both"),
        ("1. [ ] a (depends on 2)\n2. [ ] b", ":1: .*also waits for those above"),
        ("- [x] a\n- [-] b", "ticked or left out.\n.*:2: \\[-\\] can mean"),
        ("| a | [ ] |", "has no task\\..*\n.*:1: This box does not start a list item"),
        ('{"tasks": [\n{"id": 1,}]}', ":2: This is not valid JSON"),
        ('{"tasks": [{"label": "build"}]}', ":1: This JSON is neither"),
        ('{"userStories": [\n{"id": 1}]}', ":2: This task has no title"),
        ('{"userStories": [{"id": "../a b", "title": "a"}]}', ":1: This task's id is not"),
        ('{"userStories": [{"title": "a", "dependsOn": [9]}]}', "depends on 9, but no task"),
        ('{"a": {"tasks": [{"title": "x"}]}, "b": {"tasks": [{"title": "y"}]}}', "use-tag"),
        ('{"a":' * 100_000, ":1: This JSON is nested too deeply"),
        ("- [ ] T1 a\n\n- [x] T1 b", ":3: The id T1 is already used on line 1"),
        ("- [ ] a\n```\n- [ ] b", ":2: This code block is never closed"),
        ("- [ ] a\n<!--\n- [ ] b", ":2: This comment is never closed"),
        ("- [ ] a\n## Validation Commands\n- `cd web`", ":3: .*Join it to the next"),
        ("", "has no task\\."),
        ("- a\n```\n- [ ] b\n```", "has no task\\."),
        ("- [x] a", "every one is ticked"),
        ("- [ ] a\n" * (MAX_TASKS + 1), ":5001: The plan has more than 5,000 tasks"),
        ("a" * (MAX_BYTES + 1), "larger than 1,000,000 bytes"),
        ("- [ ] a".encode("utf-16"), ":1: This is not UTF-8"),
        ("- [ ] a".encode("utf-16-le"), ":1: .*Save it as UTF-8"),
        ("- [ ] a\n- [ ] café".encode("latin-1"), ":2: This is not UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)  # fmt: skip
def test_a_bad_plan_is_refused_with_its_line(text, complaint, tmp_path):
    (tmp_path / "plan.md").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(HiCodexError, match=complaint):
        read_plan(tmp_path / "plan.md")


def test_what_is_not_a_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path in (tmp_path / "fifo", tmp_path / "missing", tmp_path):
        with pytest.raises(HiCodexError, match="cannot be read"):
            read_plan(path)


def test_a_long_sequence_has_one_dependency_for_each_task():
    plan = parse_plan("## Phase 1\n" + "".join(f"- [ ] T{n} a\n" for n in range(MAX_TASKS)))
    assert sum(len(task.depends_on) for task in plan.tasks) == MAX_TASKS - 1


PIECES = ["- [ ] ", "- [x] ", "T1 ", "T2 ", "[P] ", "a", "  ", "\n", "\n", "```", "## Phase 1"]
PIECES += ["### Task 1: ", "(depends on 1)", "(depends on T2", ")", "`", "<!--", "-->", "2. "]
PIECES += ["- [-] ", "#2 ", "~~", " after ", " blocks ", "(cancelled)", "2.1 ", "## Task N", ":"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_is_refused_or_gives_tasks_that_can_all_be_done(text):
    try:
        plan = parse_plan(text)
    except HiCodexError:
        return
    done = set()
    for _ in plan.tasks:
        done |= {task.id for task in plan.tasks if done.issuperset(task.depends_on)}
    assert len(done) == len(plan.tasks)
