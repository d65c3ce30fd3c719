"""The real `gh` against the stand-in: issues, pull requests, CI, forks and faults."""

import socket
import time

import pytest

from hi_codex.errors import HiCodexError
from hi_codex.github import issues, pulls
from hi_codex.github.ci import why_failed
from hi_codex.github.client import GitHub, GitHubAwayError, GitHubError
from hi_codex.github.comments import conversation, review_comments
from hi_codex.github.destination import find_destination
from hi_codex.workspace.git import GitRefusedError
from hi_codex.workspace.pushing import RemoteAwayError, fetch, plan_push, push, remotes_of
from hi_codex.workspace.worktrees import create_worktree, plan_worktree
from tests.rig.github import NAME, Refusal
from tests.workspace.support import sh


def destination_of(work, *bases):
    return find_destination(GitHub(work), remotes_of(plan_worktree(work, "x")), bases or ["main"])


def opened(github, work, body="Body", *, draft=False):
    sh(work, "git push -q origin HEAD:refs/heads/topic")
    where = destination_of(work)
    return pulls.open_pull_request(github, where, "topic", "--web $(x) é", body, draft=draft)


def test_labelled_issues_come_in_pages_without_pull_requests_or_closed_ones(server, github):
    for number in range(1, 104):
        server.add_issue(f"Issue {number}", "Do it.\r\nNow.", labels=["good night"])
    server.add_issue("Other")
    server.issues[2]["state"], server.issues[3]["pull_request"] = "closed", {"merged_at": None}
    server.issues[4] |= {"user": None, "author_association": "NONE", "body": None}
    server.comment(1, "Also this.", "helper")
    server.comment(1, "And that.", "stranger")
    found = issues.labelled_issues(github, "good night")
    assert [one.number for one in found] == [1, *range(4, 104)]
    assert [one.opening.is_by_insider for one in found[:2]] == [True, False]
    assert [one.is_by_insider for one in found[0].comments] == [True, False]
    assert found[0].text(found[0].comments[:1]) == (
        "Issue 1\n\nThis is issue #1.\n\nDo it.\nNow.\n\nhelper commented:\n\nAlso this."
    )
    for number, problem in {2: "is closed", 3: "is a pull request", 999: "no issue #999"}.items():
        with pytest.raises(GitHubError, match=problem):
            issues.read_issue(github, number)


def test_a_comment_on_a_new_page_is_seen_although_the_full_one_has_not_changed(server, github):
    for count in (1, 0, 99, 1):
        for _ in range(count):
            server.comment(1, "More.")
        assert len(conversation(github, 1)) == len(server.comments["issues/comments", 1])


def test_approvals_and_unsent_reviews_ask_for_nothing(server, github):
    for state in ("APPROVED", "DISMISSED", "CHANGES_REQUESTED", "PENDING"):
        review = server.comment(1, state, kind="pulls/reviews", state=state)
        line = {"path": "a.py", "line": None, "original_line": 3, "pull_request_review_id": review}
        server.comment(1, f"Line of {state}", kind="pulls/comments", diff_hunk="@@\n+x", **line)
    found = review_comments(github, 1)
    lines = [f"Line of {state}" for state in ("APPROVED", "DISMISSED", "CHANGES_REQUESTED")]
    assert [one.text for one in found] == ["CHANGES_REQUESTED", *lines]
    assert (found[1].place, found[1].excerpt) == ("a.py, line 3", "@@\n+x")


def test_a_draft_becomes_ready_and_a_persons_edits_are_kept(server, github, work):
    pull = opened(github, work, "Part of #7", draft=True)
    stored = server.pulls[pull.number]
    assert stored["title"] == "--web $(x) é" and issues.taken_up(github) == {7: pull.url}
    assert pulls.find_pull_request(github, destination_of(work), "topic") == pull
    stored["body"] = stored["body"].replace("\n", "\r\n")  # as a browser saves it
    assert not pulls.update_pull_request(github, pull.number, "Done", draft=False).draft
    assert stored["body"].startswith("Done")
    stored |= {"body": f"Mine. {stored['body']}", "draft": True}
    assert pulls.update_pull_request(github, pull.number, "Again", draft=False).draft
    assert stored["body"].startswith("Mine. Done")


@pytest.mark.parametrize(
    ("checks", "status", "expected"),
    [
        ({}, None, "none"),
        ({"a": "skipped"}, None, "none"),
        ({"a": "success", "b": "skipped"}, None, "passed"),
        ({"a": "failure", "b": None}, None, "pending"),
        ({"a": "success", "b": "cancelled"}, None, "failed"),
        ({"a": "success"}, "error", "failed"),
        ({}, "success", "passed"),
    ],
)
def test_ci_is_green_only_once_a_job_has_passed(server, github, work, checks, status, expected):
    server.ci = lambda *_: checks
    server.statuses = [{"id": 1, "context": "other", "state": status}] if status else []
    assert pulls.read_pull_request(github, opened(github, work), str)[0].ci == expected


def test_a_log_is_cut_at_its_last_error_and_masked_before_it_is_bounded(server, github, work):
    lines = [*["noise"] * 5000, "key sec\x1b[31mret", "##[error]Exit code 1.", "Cleaning up"]
    log = "\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in lines)
    server.ci = lambda *_: {"a": ("failure", log), "expired": "failure"}
    _, jobs = pulls.read_pull_request(github, opened(github, work), str)
    logs = [why_failed(github, job, lambda text: text.replace("secret", "***"), 40) for job in jobs]
    assert logs == ["noise\nkey ***\n##[error]Exit code 1.", "GitHub has no log of this job."]


def test_from_a_fork_the_head_has_its_owner(server, work):
    server.repositories[NAME]["permissions"]["push"] = False
    fork = server.add_repository("me/shop")
    sh(work, f"git remote rename origin upstream; git remote add origin {fork}")
    sh(work, "git config branch.main.remote upstream; git push -q origin HEAD:refs/heads/topic")
    where = destination_of(work, "local", "main")
    assert (where.repository.name, where.remote, where.base) == (NAME, "origin", "main")
    pull = pulls.open_pull_request(GitHub(work), where, "topic", "Title", "", draft=False)
    assert server.pulls[pull.number]["head"]["label"] == "me:topic"


def test_a_base_that_was_never_pushed_is_named_with_its_remedy(server, work):
    with pytest.raises(GitHubError, match="`git push origin feature/x`"):
        destination_of(work, "feature/x")


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (502, "", {}, 0),
        (403, "You have exceeded a secondary rate limit.", {"Retry-After": "7"}, 7),
        (403, "You have exceeded a secondary rate limit.", {}, 60),
        (403, "API rate limit exceeded", {"X-RateLimit-Remaining": "0"}, 501),
        (403, "Resource not accessible by integration", {"X-RateLimit-Remaining": "9"}, None),
        (401, "Bad credentials", {}, None),
    ],
)
def test_a_fault_that_passes_says_how_long_to_wait(
    server, github, monkeypatch, status, message, headers, wait
):
    def refuse(*_):
        body = {"message": message} if message else b"<html>Unicorn</html>"
        raise Refusal(status, body, headers | {"X-RateLimit-Reset": "1500"})

    server.before = refuse
    monkeypatch.setattr(time, "time", lambda: 1000)
    with pytest.raises(HiCodexError, match=f"HTTP {status}. ?{message}") as raised:
        conversation(github, 1)
    assert getattr(raised.value, "seconds", None) == wait


def test_no_connection_is_an_outage_and_no_sign_in_is_not(server, github, folder):
    (folder / "github.sock").unlink()
    with pytest.raises(GitHubAwayError, match="gave no answer"):
        conversation(github, 1)
    (folder / "home/.config/gh/hosts.yml").unlink()
    with pytest.raises(GitHubError, match="gh auth login"):
        conversation(github, 1)


def test_a_remote_that_is_away_is_told_from_one_that_refuses(server, work, monkeypatch):
    worktree = create_worktree(plan_worktree(work, "one"))
    server.git("config", "receive.hideRefs", "refs/heads/hidden")
    with pytest.raises(GitRefusedError, match="To push it yourself"):
        push(worktree, plan_push(worktree, worktree.base, "origin", "hidden"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        sh(work, f"git remote add away http://127.0.0.1:{unheard.getsockname()[1]}/shop.git")
        for use in (push, fetch):
            with pytest.raises(RemoteAwayError):
                use(worktree, plan_push(worktree, worktree.base, "away", "topic"))
