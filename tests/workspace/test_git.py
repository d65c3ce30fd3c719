import pytest

from hi_codex.workspace import git as module
from hi_codex.workspace.git import (
    GitMissingError,
    GitRefusedError,
    GitTimeoutError,
    NotARepositoryError,
    git,
    repository_root,
)


def test_each_way_to_fail_has_its_own_error_that_says_why(tmp_path, monkeypatch):
    for directory in (tmp_path, tmp_path / "gone"):
        with pytest.raises(NotARepositoryError, match=directory.name):
            git(directory, "status")
    git(tmp_path, "init", "-b", "main")
    assert git(tmp_path, "branch", "--show-current") == "main\n"
    with pytest.raises(GitRefusedError, match="no-such-commit"):
        git(tmp_path, "log", "no-such-commit", "--")
    with pytest.raises(GitMissingError, match="Install"):
        git(tmp_path, "status", env={"PATH": str(tmp_path)})
    monkeypatch.setattr(module, "_TIMEOUT_SECONDS", 0)
    with pytest.raises(GitTimeoutError):
        git(tmp_path, "status")


def test_the_empty_git_folder_that_the_sandbox_leaves_is_no_repository(tmp_path):
    (tmp_path / "inner/.git").mkdir(parents=True)
    assert repository_root(tmp_path / "inner") is None
    git(tmp_path, "init")
    assert repository_root(tmp_path / "inner") == tmp_path
