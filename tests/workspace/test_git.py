import contextlib
import os
import pty
import subprocess

import pytest

from hi_codex.paths import repository_root
from hi_codex.workspace.git import (
    Git,
    GitError,
    GitMissingError,
    GitRefusedError,
    GitTimeoutError,
    NotARepositoryError,
    git,
)
from tests.rig import needs
from tests.rig.planted import PLANTED, Site
from tests.workspace.support import program, sh


@pytest.fixture
def site(folder):
    return Site.make(folder)


@pytest.mark.parametrize("row", PLANTED, ids=lambda row: row.name)
def test_what_plain_git_runs_ours_does_not(folder, monkeypatch, row):
    if "lfs" in row.plant:
        needs.program("git-lfs")

    def planted(name):
        (folder / name).mkdir()
        site = Site.make(folder / name)
        sh(site.workspace, row.script(site))
        assert not site.fired
        return site, site.workspace / row.folder

    settings = (folder / "home/.gitconfig").read_text()
    site, directory = planted("plain")
    screen, terminal = pty.openpty()  # git starts a pager only on a terminal
    subprocess.run(
        f"git {row.command}",
        shell=True,
        cwd=directory,
        env={**os.environ, **row.variables(site)}
        | ({} if "pager" in row.name else {"GIT_PAGER": "cat"}),
        stdin=subprocess.DEVNULL,
        stdout=terminal,
    )
    os.close(screen)
    os.close(terminal)
    assert site.fired

    (folder / "home/.gitconfig").write_text(settings)
    site, directory = planted("guarded")
    for name, value in row.variables(site).items():
        monkeypatch.setenv(name, value)
    with contextlib.suppress(*([GitError] if row.fails else [])):
        git(directory, *row.command.split())
    assert not site.fired


def test_core_worktree_cannot_send_a_checkout_elsewhere(site, folder):
    (folder / "other").mkdir()
    sh(site.workspace, f"git config core.worktree {folder}/other; rm a.txt")
    git(site.workspace, "checkout", "--", "a.txt")
    assert (site.workspace / "a.txt").exists() and not (folder / "other/a.txt").exists()


def test_the_users_lfs_filter_stores_and_checks_out(site):
    needs.program("git-lfs")
    sh(site.workspace, "echo '*.bin filter=lfs' > .gitattributes; echo large > a.bin")
    git(site.workspace, "add", "-A")
    assert git(site.workspace, "show", ":a.bin").startswith("version https://git-lfs")
    (site.workspace / "a.bin").unlink()
    git(site.workspace, "checkout", "--", "a.bin")
    assert (site.workspace / "a.bin").read_text() == "large\n"


def test_a_file_is_not_stored_without_its_required_filter(site):
    sh(site.workspace, "git config filter.crypt.clean rev; git config filter.crypt.required true")
    sh(site.workspace, "echo 'key filter=crypt' > .gitattributes; echo secret > key")
    with pytest.raises(GitRefusedError, match="runs a filter only for a worktree"):
        git(site.workspace, "add", "key")


def git_bytes(directory, *arguments, stdin=b""):
    return Git(directory).run(*arguments, stdin=[stdin]).output


def test_only_the_users_credential_helper_is_asked(site, folder):
    users = program(folder / "helper", "echo username=me; echo password=mine")
    agents = program(site.workspace / "helper", f"touch {site.marker}")
    sh(site.workspace, f"git config --global credential.helper {users}")
    sh(site.workspace, f"git config credential.https://example.invalid.helper {agents}")
    asked = b"protocol=https\nhost=example.invalid\n"
    answer = git_bytes(site.workspace, "credential", "fill", stdin=asked)
    git_bytes(site.workspace, "credential", "approve", stdin=answer)
    assert b"password=mine" in answer and not site.fired
    subprocess.run(["git", "credential", "approve"], cwd=site.workspace, input=answer)
    assert site.fired


def test_bytes_pass_both_ways_unchanged(site):
    data = bytes(range(256)) * 4096
    blob = git_bytes(site.workspace, "hash-object", "-w", "--stdin", stdin=data).decode().strip()
    assert git_bytes(site.workspace, "cat-file", "blob", blob) == data


def test_each_failure_has_its_own_error(site, folder):
    with pytest.raises(GitRefusedError, match=r"`git log` failed in .*unknown revision"):
        git(site.workspace, "log", "nowhere")
    for outside in (folder / "home", folder / "gone"):
        with pytest.raises(NotARepositoryError):
            git(outside, "status")
    os.mkfifo(site.workspace / "pipe")
    sh(site.workspace, "git config include.path ../pipe")
    with pytest.raises(GitTimeoutError, match=r"more than 0\.2s"):
        Git(site.workspace, seconds=0.2).run("status")
    with pytest.raises(GitMissingError, match="Install git"):
        git(site.workspace, "status", env={"PATH": str(folder / "home")})


def test_a_git_that_would_ignore_the_guards_is_refused(site, folder, monkeypatch):
    program(folder / "old/git", f'unset GIT_CONFIG_COUNT; exec {needs.program("git")} "$@"')
    monkeypatch.setenv("PATH", str(folder / "old"), prepend=os.pathsep)
    with pytest.raises(GitMissingError, match="Upgrade git"):
        git(site.workspace, "status")


def test_an_old_git_that_only_lists_names_starts_no_monitor(site, folder, monkeypatch):
    program(folder / "old/git", f'unset GIT_CONFIG_COUNT; exec {needs.program("git")} "$@"')
    monitor = program(site.workspace / "monitor", f"touch {site.marker}")
    sh(site.workspace, f"git config core.fsmonitor {monitor}")
    monkeypatch.setenv("PATH", str(folder / "old"), prepend=os.pathsep)
    assert git(site.workspace, "ls-files", "--others") == "monitor\n" and not site.fired
    sh(site.workspace, "git ls-files --others")
    assert site.fired


def test_a_repository_can_be_made_inside_another(site):
    (site.workspace / "inner").mkdir()
    git(site.workspace / "inner", "init", "-q")
    assert git(site.workspace / "inner", "rev-parse", "--git-dir") == ".git\n"


def test_the_empty_git_folder_that_the_sandbox_leaves_is_no_repository(folder):
    (folder / "inner/.git").mkdir(parents=True)
    assert repository_root(folder / "inner") is None
    git(folder, "init")
    assert repository_root(folder / "inner") == folder
