"""Plans as people and their tools write them, and the lines that could be read in two ways."""

import json
import re
import shutil

import pytest

from hi_codex.batch.plans.file import read_plan
from hi_codex.batch.plans.plan import parse_plan
from tests.batch.test_plan import PLANS, order


def to_do(plan):
    return " ".join(task.title for task in plan.tasks if not task.done)


def warned(plan):
    """The first line that each warning names."""
    return [int(re.search(r":(\d+): ", warning)[1]) for warning in plan.warnings]


@pytest.mark.parametrize(
    ("name", "waits", "checks", "lines"),
    [
        ("kiro.md", {"1": (), "2": ("1",)}, [], [3]),
        ("openspec.md", {"1.1": (), "1.2": ("1.1",), "2.1": ("1.2",)}, [], []),
        ("own-ids.md", {"2": (), "3": ("2",)}, [], []),
        ("task-n.md", {"1": (), "N-1": ("1",), "N": ("N-1",)}, [], []),
        ("conditional-check.md", {"1": ()}, ["make test"], [7]),
        ("prd.json", {"US-002": (), "US-003": ("US-002",)}, [], []),
        ("taskmaster.json", {"3": ("1",), "4": ("3",), "2": ("1",)}, [], [3, 27, 28]),
    ],
)
def test_each_form(name, waits, checks, lines):
    plan = read_plan(PLANS / name)
    assert ([*order(plan).items()], plan.checks, warned(plan)) == ([*waits.items()], checks, lines)


@pytest.mark.parametrize(
    ("text", "waits"),
    [
        ("1. [ ] a\n2. [ ] b\n3. [ ] c", "/a/b"),
        ("1) [ ] a\n1) [ ] b\n1) [ ] c", "/a/b"),
        ("- [ ] **1.** a\n- [ ]* 2. b\n- [ ] c", "/a/b"),
        ("## Phase 1\n- [ ] a\n- [ ] b\n## Phase 2\n- [ ] c", "/a/b"),
        ("**Step 1**\n\n- [ ] a\n\n**Step 2**\n\n- [ ] b", "/a"),
        ("1. Code\n   - [ ] a\n2. Ship\n   - [ ] b", "/a"),
        ("1. [ ] a\n2. [ ] b\n3. [ ] c (depends on 1)", "/a/ba"),
        ("1. [ ] a\n2. [ ] [P] b\n3. [ ] [P] c\n4. [ ] d", "/a/a/bc"),
        ("These tasks can be done in any order.\n\n1. [ ] a\n2. [ ] b", "/"),
        ("These tasks are not independent.\n\n1. [ ] a\n2. [ ] b", "/a"),
        ("Some tasks can run in parallel.\n\n1. [ ] a\n2. [ ] b", "/a"),
        ("## 1. A (parallel)\n- [ ] a\n- [ ] b\n## 2. B\n- [ ] c", "//ab"),
        ("1. [ ] a\n2. [ ] b\n   Depends on: none\n3. [ ] c\n   Depends on: 1", "//a"),
        ("1. [ ] a\n2. [ ] b\n   Depends on: none\n3. [ ] c", "/a/b"),
        ("## 2026 goals\n- [ ] a\n- [ ] b", "/"),
        ("- [ ] #2 a\n- [ ] #1 b\n- [ ] #3 c (depends on 2)", "//a"),
        ("- [ ] a (#2)\n- [ ] b (#1)\n- [ ] c (depends on #2)", "//a"),
        ("- [ ] a <!-- id: 7 -->\n- [ ] b\n- [ ] c (depends on 7)", "//a"),
        ("- [ ] DB-1 a\n- [ ] UI-1 b\n- [ ] UI-2 c, blocked by DB-1", "//a"),
        ("- [ ] #1 a\n- [ ] #2 b (depends on #1, blocks #3)\n- [ ] #3 c", "/a/b"),
        ("- [ ] a\n  - [ ] A1 x\n- [ ] b\n- [ ] c (after A1)", "//a"),
    ],
)
def test_order(text, waits):
    plan = parse_plan(text)
    names = {task.id: re.search(r"\b[a-d]\b", task.title)[0] for task in plan.tasks}
    assert "/".join("".join(map(names.get, task.depends_on)) for task in plan.tasks) == waits


@pytest.mark.parametrize(
    ("text", "is_done", "is_doubtful"),
    [
        *((f"- [{mark}] a", True, False) for mark in ("/", "⏳", "WIP", "in progress", "TODO")),
        *((f"- [{mark}] a", False, False) for mark in ("X", "✔️", "done", "SKIP", "cancelled")),
        *((f"- [{mark}] a", False, True) for mark in ("-", ">", "?", "!", "o", "❌")),
        ("- [~] a", True, True),
        ("- [-] a\n  - _Requirements: 1.1_", True, True),
        ("- [-] a\n\n`[-]` = in progress", True, False),
        ("- [~] a\n\nKey:\n- [~] Cancelled\n- [ ] Not started", False, False),
        ("- [ ]\\* a", True, True),
        ("- [ ] ~~a~~", False, False),
        ("- [ ] T1 ~~a~~ (it is too slow)", False, False),
        ("- [ ] <del>a</del>", False, False),
        ("- [ ] ~~Use Redis~~ Use SQLite", True, True),
        ("- [ ] a (cancelled)", False, True),
        ("- [ ] a — **DEFERRED** to v2", False, True),
        ("- [ ] a (skipped: no budget)", False, True),
        ("- [ ] WON'T DO: a", False, True),
        ("- [ ] [BLOCKED] a", False, True),
        ("- [ ] Report skipped rows", True, False),
        ("- [ ] Cancelled orders need a page", True, False),
        ("- [ ] Add states (cancelled, paid) and `(skipped)`", True, False),
        ("- [ ] a ✅", True, True),
        ("- [x] a\n  - [ ] b", False, True),
        ("- [x] a\n  - [ ]* b", False, False),
        ("- [ ] a\n  - [x] b", True, True),
        ("## Out of scope\n- [ ] a", False, True),
        ("## Future work (v2)\n### UI\n- [ ] a", False, True),
        ("## Cancelled orders\n- [ ] a", True, False),
        ("## Success criteria\n- [ ] a", False, True),
        ("- [ ] a\n  Depends on: the schema", True, True),
        ("- [ ] a after #99", True, True),
        ("- [ ] T1 a\n\nT1 needs T2.\n\n- [x] T2 b", True, True),
    ],
)
def test_what_is_done_and_what_is_said(text, is_done, is_doubtful):
    plan = parse_plan(f"- [ ] first\n\n{text}")
    assert (to_do(plan) != "first", bool(plan.warnings)) == (is_done, is_doubtful)


@pytest.mark.parametrize(
    ("text", "is_done", "is_doubtful"),
    [
        ("### Task 2: a\n- [x] b\n- [/] c", True, False),
        ("### Task 2: a\n- [x] b\n- [ ] ~~c~~", False, False),
        ("### Task 2: a\n- [x] b\n- [-] c", False, True),
        ("### Task 2: a ✅", False, False),
        ("### ✅ Task 2: a\n- [ ] b", False, True),
        ("### Task 2: a\n**Status:** Complete", False, False),
        ("### Task 2: a\n- **Status**: cancelled\n- [ ] b", False, False),
        ("### ~~Task 2: a~~\n- [ ] b", False, False),
        ("### Task 2: ~~a~~\n- [ ] b", False, False),
        ("### Task 2: a (deferred)\n- [ ] b", False, True),
        ("### Final checks\n- [ ] b", False, True),
        ("## Post-Completion\n- [ ] b", False, False),
    ],
)
def test_the_same_in_sections(text, is_done, is_doubtful):
    plan = parse_plan(f"### Task 1: first\n- [ ] x\n{text}")
    assert (to_do(plan) != "first", bool(plan.warnings)) == (is_done, is_doubtful)


def test_a_task_that_is_called_off_keeps_its_place_and_takes_its_dependents_along():
    plan = parse_plan("- [ ] ~~a~~\n- [ ] b (depends on 1)\n- [ ] c (depends on 2)\n- [ ] d")
    assert ([task.id for task in plan.tasks], warned(plan)) == (["4"], [2, 3])


def test_lines_with_one_doubt_share_a_warning():
    assert parse_plan("- [ ] a\n- [-] b\n- [-] c\n- [-] d", "TODO.md").warnings == [
        "TODO.md:2: [-] can mean that a task is begun or that it is called off. It is left out. "
        "Empty the box to have it done. The same goes for lines 3, 4."
    ]


def test_a_task_is_told_which_bullet_it_stands_under():
    first, second = parse_plan("- Server\n  - [ ] a\n- Client\n  - [ ] b").tasks
    assert first.text.endswith("- Server") and second.text.endswith("- Client")


@pytest.mark.parametrize(
    ("text", "is_check"),
    [
        ("\nBefore a release:\n\n- `make x`", False),
        ("\nNur für die letzte Version:\n\n- `make x`", False),
        ("\nOnly if the schema\nhas changed:\n```\nmake x\n```", False),
        ("- `make x` (only on the last task)", False),
        ("- After Task 3: `make x`", False),
        ("- Do not run `make x`", False),
        ("- Optional:\n  - `make x`", False),
        ("```\n# manually, at the end\nmake x\n```", False),
        ("```\nmake x  # release only\n```", False),
        ("\nExpected output:\n```\nok\n```", False),
        ("- In `web/`, run `make x`", False),
        ("- All tests pass", False),
        ("- `npm publish`", False),
        ("- `make build && git push`", False),
        ("- `npm run dev`", False),
        ("- `pytest <file>`", False),
        ("### Task 1: a\n#### Validation commands\n- `make x`", False),
        ("\nFrontend:\n\n- `make x`", True),
        ("\nAlso run this after each task:\n\n- `make x`", True),
        ("- Lint: `make x` (before committing)", True),
        ("- `cargo test --release`", True),
        ("- `npm publish --dry-run`", True),
        ("- CI=1 make x", True),
    ],
)
def test_a_command_that_is_no_check_of_every_task_is_left_out_with_a_word(text, is_check):
    plan = parse_plan(f"- [ ] `a`\n## Validation Commands\n- `make test`\n{text}")
    assert (plan.checks[0], len(plan.checks)) == ("make test", 1 + is_check)
    assert ["is not run as a check" in one for one in plan.warnings] == [True] * (not is_check)


def test_a_condition_ends_with_its_bullet():
    listed = "- For a release:\n  - `make x`\n- `make test`"
    assert parse_plan(f"- [ ] a\n## Validation Commands\n{listed}").checks == ["make test"]


def test_a_json_task_is_told_its_details_and_no_other_tasks():
    plan = read_plan(PLANS / "taskmaster.json")
    assert plan.preamble == "# Taskmaster's tag master\n\nDescription: The menu"
    assert plan.tasks[0].text == (
        'Parse the café\'s menu\n\nDetails: A line may hold "status": "pending".\n\n'
        "Test strategy: Use the sample.\n\n- [x] Read prices\n\n- [ ] Read dishes\n\n"
        "- Leave out: Read wines"
    )
    plan = read_plan(PLANS / "prd.json")
    assert plan.preamble == "Project: Shop\n\nDescription: Add a basket"
    assert plan.tasks[-1].text.endswith("Acceptance criteria:\n- It lists each item\n- Tests pass")


def test_taskmasters_file_may_lack_tags_or_have_another_in_use(tmp_path):
    untagged = json.dumps(json.loads((PLANS / "taskmaster.json").read_text())["master"])
    assert order(parse_plan(untagged)) == order(read_plan(PLANS / "taskmaster.json"))
    (folder := tmp_path / ".taskmaster/tasks").mkdir(parents=True)
    shutil.copy(PLANS / "taskmaster.json", folder / "tasks.json")
    for state, tag in {'{"currentTag": "copy"}': "copy", "{": "master"}.items():
        (folder.parent / "state.json").write_text(state)
        assert read_plan(folder / "tasks.json").tag == tag
