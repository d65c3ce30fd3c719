import pytest

from hi_codex.config import trust
from hi_codex.config.load import KEYS, load_settings, user_file
from hi_codex.errors import HiCodexError
from hi_codex.run.launch.opening import Request
from tests.config.test_trust import codex_working, doubt, let_the_clock_move, track

BOUNDED = {"budget.maxTurns": 5, "budget.maxTime": "1h"}


@pytest.mark.parametrize(
    ("name", "tighter", "looser"),
    [
        ("budget.maxTurns", 5, 6),
        ("budget.maxTime", "90m", "2h"),
        ("budget.maxTime", "2h", None),
        ("budget.maxTokens", "900k", "2m"),
        ("budget.maxTokens", 1_500_000, "2M"),
        ("budget.maxWait", "2m", "200s"),
        ("retry.retries", 1, 2),
        ("retry.patience", "1h", "1d"),
        ("retry.minTimeoutMs", 100, 0),
        ("stallTimeoutMs", 1000, 2000),
        ("untilTimeoutMs", 1000, 2000),
        ("handoff.relay", False, True),
    ],
)
def test_the_agent_may_tighten_a_bound_and_not_loosen_it(project, write, name, tighter, looser):
    write({name: looser})
    assert doubt(project) is None
    with codex_working(project):
        write({name: tighter})
    assert doubt(project) is None
    with codex_working(project):
        write({name: looser})
    loaded = load_settings(project)
    assert (loaded.doubt, loaded.loosened) == (trust.CHANGED, {name: looser})
    assert loaded.value(KEYS[name]) == tighter
    with pytest.raises(HiCodexError, match=f"{name}, and it changed"):
        loaded.require_trust()
    loaded.trust()
    assert load_settings(project).value(KEYS[name]) == looser


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ({}, {"onQuestion": "assume"}, "onQuestion"),
        ({}, {"mirunsDir": "elsewhere"}, "mirunsDir"),
        ({}, {"budget.maxTurns": 500}, "budget.maxTurns"),
        ({"budget.maxTokens": "1M"}, {}, "budget.maxTokens"),
        ({"until": "make"}, {}, "until"),
        ({"codexArgs": ["-s", "read-only"]}, {"codexArgs": []}, "codexArgs"),
    ],
)
def test_an_added_or_dropped_key_counts(project, write, before, after, name):
    write(before)
    assert doubt(project) is None
    with codex_working(project):
        write(after)
    assert list(load_settings(project).loosened) == [name]


def test_a_new_file_cannot_lift_the_users_own_bound(project, write):
    write(BOUNDED, user_file())
    with codex_working(project):
        write({"budget.maxTime": None})
    loaded = load_settings(project)
    assert (loaded.doubt, loaded.config.budget.max_time) == (trust.CHANGED, "1h")


def test_a_file_put_before_the_users_does_not_hide_its_bounds(project, write):
    write(BOUNDED, "config/codex-agent.json")
    assert doubt(project) is None
    with codex_working(project):
        write({})
    assert set(load_settings(project).loosened) == set(BOUNDED)


@pytest.mark.parametrize("killed", [False, True])
def test_a_file_that_the_agent_deletes_still_binds(project, write, killed):
    file = write(BOUNDED, "app/codex-agent.json")
    app = file.parent
    assert doubt(app) is None
    span = trust.WorkSpan(app)
    file.unlink()
    if not killed:
        span.close()
    loaded = load_settings(app)
    assert (loaded.doubt, loaded.config.budget.max_turns) == (trust.DELETED, 5)
    with pytest.raises(HiCodexError, match="Restore it, or run `hi-codex config trust -C"):
        Request(origin=project).settings(str(app))
    loaded.trust()
    assert (doubt(app), load_settings(app).config.budget.max_turns) == (None, None)


def test_the_user_may_loosen_and_delete_between_runs(project, write):
    file = write(BOUNDED)
    track()
    for change in (lambda: write({"budget.maxTurns": 50}), file.unlink):
        assert doubt(project) is None
        with codex_working(project):
            pass
        change()
    assert (doubt(project), load_settings(project).config.budget.max_turns) == (None, None)


def test_a_later_edit_by_the_user_does_not_clear_the_agents(project, write):
    write(BOUNDED)
    assert doubt(project) is None
    with codex_working(project):
        write({"budget.maxTurns": 50})
    let_the_clock_move()
    file = write({"budget.maxTurns": 50, "keepAwake": False})
    assert doubt(project) == trust.CHANGED
    assert load_settings(project, file=file).doubt is None
    assert doubt(project) is None
