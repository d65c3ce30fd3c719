import time

import pytest

from hi_codex.run.changes.observer import Observer
from hi_codex.run.changes.timeline import Period, Write, authors_of, with_oldest_joined

PERIODS = [
    Period(10, 11, "sed -i s/a/b/ src/a.py"),
    Period(20, 80, "pytest src"),
    Period(90, 95, is_check=True),
]


@pytest.mark.parametrize(
    ("write", "author"),
    [
        (Write("src/a.py", 0, 10.5, True), "run"),
        (Write("a.py", 0, 10.5, True), "unknown"),
        (Write("src/a.py", 12, 15, True), "user"),
        (Write("src/a.py", 0, 15, True), "both"),  # no look came between the command and the edit
        (Write("src/a.py", 0, 9, True), "unknown"),  # the command may have been reported late
        (Write("src/a.py", 12, 50, True), "unknown"),
        (Write("deleted", 12, 15, False), "user"),
        (Write("deleted", 12, 85, False), "unknown"),
        (Write("out", 85, 92, True), "check"),
        (Write("patched", 12, 50, True), "run"),
        (Write("patched", 12, 15, True), "both"),
    ],
)
def test_a_write_is_put_down_to_whoever_could_have_made_it(write, author):
    assert authors_of([write], PERIODS, {"patched"}) == {write.path: author}


def test_joining_old_periods_never_gives_the_agents_change_to_the_user():
    periods = [Period(at, at + 1, f"touch {at}") for at in (10, 20, 30, 40)]
    periods += [Period(0, 5, is_check=True), Period(50)]
    writes = [Write(str(at), 0, at + 0.5, True) for at in (0, 10, 20, 30, 45, 50)]
    joined = with_oldest_joined(periods)
    assert len(joined) == 5
    assert [*authors_of(writes, joined, ()).values()] == [
        *("check", "unknown", "unknown", "run", "user", "unknown")
    ]


@pytest.mark.parametrize(("has_worked", "author"), [(True, "unknown"), (False, "user")])
def test_a_step_that_only_the_rollout_shows_is_not_the_users(
    tmp_path, monkeypatch, has_worked, author
):
    began = time.time() - 60
    observer = Observer(tmp_path, began)
    (tmp_path / "file").touch()
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    observer.tick(), observer.tick()
    observer.attempt_ended(later - 30 if has_worked else began, is_orderly=False)
    assert observer.conclude(["file"], later) == {"file": author}
