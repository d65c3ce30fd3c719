"""The empty folders that keep a missing `.codex` read-only, when two runs share a project."""

import contextlib

from hi_codex.process import placeholders


def test_a_placeholder_stays_until_its_last_user_is_done_and_the_users_own_folder_stays(tmp_path):
    paths = ours, users = tmp_path / ".codex", tmp_path / ".agents"
    users.mkdir()
    with contextlib.ExitStack() as second:
        with placeholders.made(paths):
            second.enter_context(placeholders.made(paths))
        placeholders.remove_if_unused(ours)
        assert ours.is_dir()
    assert not ours.exists() and users.is_dir()
