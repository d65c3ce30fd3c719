"""The choice of what may start, against its plain definition, on random plans and nights."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.batch.plans.plan import parse_plan
from hi_codex.batch.schedule import Schedule, tasks_to_do, unmet_dependencies
from hi_codex.errors import HiCodexError
from hi_codex.records.batch_record import TaskRecord


@st.composite
def plans(draw):
    """For each task, its dependencies. They may stand later in the plan, but form no circle."""
    order = draw(st.permutations(range(draw(st.integers(1, 12)))))
    needs = {
        task: draw(st.sets(st.sampled_from(order[:rank]), max_size=3)) if rank else set()
        for rank, task in enumerate(order)
    }
    return [needs[task] for task in range(len(order))]


def ancestors(needs, task):
    return set().union(*({other} | ancestors(needs, other) for other in needs[task]))


@given(plans(), st.integers(1, 5), st.data())
def test_exactly_the_earliest_unblocked_tasks_start_whatever_happens(needs, jobs, data):
    tasks = range(len(needs))
    records = [
        TaskRecord(id=str(one), title="", depends_on=(*map(str, needs[one]),)) for one in tasks
    ]
    schedule, done, held, at_work = Schedule(records), set(), set(), set()
    while True:
        unblocked = [
            one for one in tasks if one not in done | held | at_work and needs[one] <= done
        ]
        starting = schedule.take(jobs - len(at_work))
        assert starting == unblocked[: max(0, jobs - len(at_work))]
        at_work.update(starting)
        if not at_work:
            break
        task = data.draw(st.sampled_from(sorted(at_work)))
        match data.draw(st.sampled_from(["done", "held", "answered", "killed"])):
            case "done":
                schedule.finish(task)
                done.add(task)
                at_work.remove(task)
            case "held":
                held.add(task)
                at_work.remove(task)
            case "answered" if held:
                at_work.add(held.pop())
            case "killed":
                schedule, at_work = Schedule(records, done=done, held={*held}), set()
    assert done == {one for one in tasks if not ({one} | ancestors(needs, one)) & held}


@given(plans(), st.data())
def test_any_choice_of_tasks_keeps_their_order_and_depends_on_no_other(needs, data):
    lines = [
        f"- [ ] T{task:03} Work" + "".join(f" (depends on T{other:03})" for other in needed)
        for task, needed in enumerate(needs)
    ]
    chosen = data.draw(st.sets(st.sampled_from(range(len(needs))), min_size=1))
    tasks = tasks_to_do(parse_plan("\n".join(lines)), [f"t{task:03}" for task in chosen])
    kept = {int(task.id[1:]): {int(other[1:]) for other in task.depends_on} for task in tasks}
    assert kept.keys() == chosen
    for position, task in enumerate(kept):
        assert ancestors(needs, task) & chosen <= ancestors(kept, task) <= {*[*kept][:position]}


def test_ticked_tasks_are_left_out_and_only_says_what_it_skips():
    plan = parse_plan(
        "- [x] T001 A\n- [ ] T002 B (depends on T001)\n- [ ] T003 C (depends on T002)"
    )
    assert [(one.id, one.depends_on) for one in tasks_to_do(plan)] == [
        ("T002", ()),
        ("T003", ("T002",)),
    ]
    assert unmet_dependencies(plan, tasks_to_do(plan, ["T003"])) == ["T002"]
    assert tasks_to_do(plan, ["T001"]) == []
    with pytest.raises(HiCodexError, match='no task "T009"'):
        tasks_to_do(plan, ["T009"])
