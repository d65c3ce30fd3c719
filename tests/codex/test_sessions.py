import os

import pytest
import zstandard

from hi_codex.codex.sessions import find_rollout, identify, latest_rollout, require_rollout
from hi_codex.errors import HiCodexError
from hi_codex.paths import codex_home
from tests.recap.records import SESSION, append, meta


def stored(folder, session=SESSION, suffix=".jsonl", written=0, **fields):
    line = meta(session, **fields)
    path = codex_home() / folder / f"rollout-2026-12-25T16-38-41-{session}{suffix}"
    append(path, zstandard.compress(line) if suffix.endswith(".zst") else line)
    os.utime(path, (written, written))
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.zst"])
@pytest.mark.parametrize(
    "folder",
    ["sessions/2026/12/25", "sessions/2026/12/26", "sessions/2020/01/01", "archived_sessions"],
)
def test_a_session_is_found_wherever_codex_keeps_it(folder, suffix):
    path = stored(folder, suffix=suffix)
    assert find_rollout(SESSION.upper()) == path
    assert identify(path).id == SESSION


def test_the_day_in_the_id_spares_a_walk_through_all_sessions(monkeypatch):
    path, walked, walk = stored("sessions/2026/12/25"), [], os.walk
    stored("sessions/2026/12/01", session="0" + SESSION[:-1])
    monkeypatch.setattr(os, "walk", lambda top: walked.append(top) or walk(top))
    assert find_rollout(SESSION) == path
    assert walked == [path.parent]


@pytest.mark.parametrize("name", ["*", "", "../x", SESSION[:8], SESSION + "\n"])
def test_what_is_no_uuid_matches_nothing(name):
    stored("sessions/2026/12/25")
    assert find_rollout(name) is None
    with pytest.raises(HiCodexError, match="whole UUID"):
        require_rollout(name)


def test_an_unknown_session_names_where_it_was_looked_for():
    with pytest.raises(HiCodexError, match=f"no session .* under {codex_home()}"):
        require_rollout("ffffffff-ffff-7fff-8fff-ffffffffffff")


def test_the_latest_is_the_last_written_of_this_directorys_own(tmp_path):
    here, link = tmp_path / "here", tmp_path / "link"
    here.mkdir()
    link.symlink_to(here)
    resumed = stored("sessions/2026/01/01", "a", written=20, cwd=here)
    stored("sessions/2026/12/25", "b", written=10, cwd=here)
    stored("sessions/2026/12/25", "c", written=30, cwd=here, source={"subagent": "review"})
    stored("sessions/2026/12/25", "d", written=40, cwd=here / "below")
    append(codex_home() / "sessions/2026/12/25/rollout-torn.jsonl", b'{"time')
    assert latest_rollout(link) == resumed
    assert latest_rollout(tmp_path) is None
