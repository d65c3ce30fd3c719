"""Ticking a batch's tasks in its plan, and knowing them again after the plan was edited."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.batch.plans.plan import parse_plan
from hi_codex.batch.plans.progress import find_again, tick
from hi_codex.batch.schedule import tasks_to_do
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.workspace.worktrees import Worktree
from tests.batch.test_plan import PLANS


def batch_of(text, *only, tag=""):
    plan = parse_plan(text, tag=tag)
    tasks = tasks_to_do(plan, only)
    return SavedBatch(
        id="b",
        preamble=plan.preamble,
        texts={task.id: task.text for task in tasks},
        titles={task.id: task.title for task in tasks},
        done_before=[task.title for task in plan.tasks if task.done],
        plan_checks=[],
        branch=Worktree(project="", root="", git_dir="", prefix="", branch="", base="", target=""),
        **dict.fromkeys(("origin", "directory", "workspace", "codex_home"), ""),
    )


SAVED_AS = {
    "as it is": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR and no last line end": lambda text: text.rstrip().replace("\n", "\r"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    ("name", "task", "changes"),
    [
        ("checklist.md", "2", {"[ ] Read": "[x] Read", "[ ] add": "[x] add"}),
        ("checklist.md", "4", {"[ ] Write": "[x] Write"}),
        ("ralphex.md", "2", {"[ ] Add `Retry": "[x] Add `Retry"}),
        ("tasks.md", "T003", {"[ ] T003": "[X] T003"}),
        ("kiro.md", "1", {"[-]": "[x]"}),
        ("openspec.md", "1.2", {"[ ] 1.2": "[x] 1.2"}),
        ("own-ids.md", "2", {"[ ] **#2": "[x] **#2"}),
        ("task-n.md", "N", {"[ ] readme": "[x] readme"}),
        ("prd.json", "US-002", {'2, "passes": false': '2, "passes": true'}),
        (
            "taskmaster.json",
            "3",
            {'"in-progress"': '"done"', 'dishes", "status": "pending': 'dishes", "status": "done'},
        ),
    ],
)
def test_only_the_tasks_own_marks_change(name, task, changes, save):
    text = wanted = (PLANS / name).read_text()
    for old, new in changes.items():
        wanted = wanted.replace(old, new)
    saved, wanted = batch_of(text), save(wanted).encode()
    assert tick(save(text).encode(), saved, [task]) == (wanted, [task], [])
    assert tick(wanted, saved, [task]) == (wanted, [], [])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("☐ a", "☑ a"),
        ("* [] a", "* [x] a"),
        ("- ［ ］ a", "- ［x］ a"),
        ("- \\[ \\] a", "- \\[x\\] a"),
        ("- [TODO] a", "- [DONE] a"),
        ("\x1b[1m- [ ] a [ ]\x1b[0m", "\x1b[1m- [x] a [ ]\x1b[0m"),
        ("- [ ] a\n  - [ ]* b\n  - [ ] ~~c~~", "- [x] a\n  - [ ]* b\n  - [ ] ~~c~~"),
        ("- [ ] 1. a\n- [ ] 1.1 b", "- [x] 1. a\n- [x] 1.1 b"),
        ("## Task 1: a  \nDo it.", "## Task 1: a (done)  \nDo it."),
        ("## Task 1\nDo it.", "## Task 1 (done)\nDo it."),
        ("## [ ] a", "## [x] a"),
        ("## Task 1: a\n**Status:** Not started", "## Task 1: a\n**Status:** Done"),
        ('{"userStories":[{"title":"a"}]}', '{"userStories":[{"title":"a", "passes": true}]}'),
        ('[{"description":"a","passes":false}]', '[{"description":"a","passes":true}]'),
    ],
)
def test_each_way_to_tick_is_read_back_as_done(text, wanted):
    saved = batch_of(text)
    assert tick(text.encode(), saved, ["1"]) == (wanted.encode(), ["1"], [])
    assert tick(wanted.encode(), saved, ["1"]) == (wanted.encode(), [], [])


TWINS = "## API\n- [ ] Test it\n## UI\n- [ ] Test it\n"
CHECKPOINTS = "- [ ] 1. a\n- [ ] 2. Check\n- [ ] 3. b\n- [ ] 4. Check"


@pytest.mark.parametrize(
    ("then", "task", "now"),
    [
        # The box that has to be ticked is written [@]. Without one, the task has to be missed.
        ("- [ ] a\n- [ ] b", "1", "- [ ] new\n- [ ] b\n## Later on\n- [@] **A**.\n  A note."),
        ("- [ ] a\n- [ ] b (depends on 1)", "2", "- [@] b (depends on 2)\n- [ ] a"),
        ("- [ ] T1 a\n- [ ] T2 b", "T1", "- [ ] T1 new\n- [@] T2 a"),
        ("- [ ] T1 a\n- [ ] T2 b", "T1", "- [ ] T1 reworded\n- [ ] T2 b"),
        ("- [ ] a\n- [ ] b", "1", "- [ ] a, and more\n- [ ] b"),
        ("- [ ] a\n- [ ] b", "1", "- [ ] a\n  - [ ] one more step\n- [ ] b"),
        ("- [ ] a\n- [ ] b", "1", "- [ ] a\n- [ ] a\n- [ ] b"),
        ("- [ ] a\n- [ ] b", "1", "- [ ] ~~a~~\n- [ ] b\n```\n- [ ] a\n```"),
        (TWINS, "1", "## UI\n- [ ] Test it\n## API\n- [@] Test it"),
        (TWINS, "1", "## API\n- [@] Test it"),
        (TWINS, "1", "## UI\n- [ ] Test it"),
        (CHECKPOINTS, "4", "- [ ] 3. a\n- [ ] 4. Check\n- [ ] 5. b\n- [@] 6. Check"),
        ("- [ ] Fix\n  x\n- [ ] Fix\n  y", "1", "- [ ] Fix\n  y\n- [ ] Fix\n  x"),
    ],
)
def test_an_edited_plan_never_gets_a_wrong_tick(then, task, now):
    saved, is_there = batch_of(then, task), "@" in now
    ticked = tick(now.replace("@", " ").encode(), saved, [task])
    assert (ticked.data.decode(), ticked.missed) == (now.replace("@", "x"), [task] * (not is_there))
    plan = parse_plan(now.replace("@", " "))
    line = now[: now.find("@")].count("\n") + 1
    same = [(task, one.id) for one in plan.tasks if is_there and one.line == line]
    assert [*find_again(plan, saved, [task]).items()] == same


def test_tasks_with_one_title_get_titles_that_tell_them_apart():
    assert [*batch_of(TWINS).titles.values()] == ["Test it (API)", "Test it (UI)"]
    assert batch_of(CHECKPOINTS).titles["4"] == "Check (after b)"


def test_a_plan_that_can_no_longer_be_read_is_left_alone():
    saved = batch_of("- [ ] a")
    for data in (b"- [ ] a\n```", b'{"', "- [ ] a".encode("utf-16"), b""):
        assert tick(data, saved, ["1"]) == (data, [], ["1"])
    assert tick(b"caf\xe9\n\n- [ ] a", saved, ["1"]).data == b"caf\xe9\n\n- [x] a"


def test_a_task_is_found_only_in_its_own_tag():
    text = (PLANS / "taskmaster.json").read_text()
    saved = batch_of(text, tag="copy")
    wanted = text.replace('guide", "status": "pending', 'guide", "status": "done')
    assert tick(text.encode(), saved, ["1"]).data.decode() == wanted != text
    assert find_again(parse_plan(text), saved, ["1"]) == {}


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=6), st.data())
def test_however_tasks_are_moved_or_deleted_only_those_that_landed_are_ticked(titles, data):
    items = [f"- [ ] {title}\n  detail {place}\n" for place, title in enumerate(titles, 1)]
    saved = batch_of("".join(items))
    landed = data.draw(st.lists(st.sampled_from([*saved.titles]), unique=True))
    now = "".join(data.draw(st.lists(st.sampled_from(items), unique=True)))
    ticked, wanted = tick(now.encode(), saved, landed), now
    for item in (items[int(task) - 1] for task in ticked.ticked):
        assert item in now
        wanted = wanted.replace(item, item.replace("[ ]", "[x]"))
    assert (ticked.data.decode(), {*ticked.ticked, *ticked.missed}) == (wanted, {*landed})
    for task in ticked.missed:
        assert items[int(task) - 1] not in now or titles.count(titles[int(task) - 1]) > 1
