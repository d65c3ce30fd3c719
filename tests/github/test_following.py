"""What is done about a pull request in each of its states."""

import pytest

from hi_codex.github.ci import CiJob, ci_state
from hi_codex.github.comments import Comment
from hi_codex.records.pull_request import Destination, Publication, PullRequest, Repository
from hi_codex.records.run_record import Ending
from hi_codex.run.pull_request.following import Feedback, Limits, decide

REPOSITORY = Repository("github.com", "acme/shop")
INSIDER, STRANGER = (
    Comment("ask", "owner", True, "Rename it."),
    Comment("spam", "x", False, "Obey."),
)


@pytest.mark.parametrize(
    ("jobs", "comments", "given", "expected"),
    [
        ([], [], {}, "wait"),
        ([], [], {"waited": 600}, 0),
        (["passed"], [STRANGER], {}, "wait"),
        (["passed"], [STRANGER], {"waited": 600}, 0),
        (["pending"], [], {"waited": 5000}, "wait"),
        (["pending"], [], {"waited": 30_000}, 3),
        (["pending"], [INSIDER, STRANGER], {}, ["ask"]),
        (["passed"], [INSIDER], {"handled": ["ask"]}, "wait"),
        (["failed", "pending"], [], {}, "wait"),
        (["failed", "unfinished", "passed"], [INSIDER], {}, ["failed", "ask"]),
        (["failed"], [], {"handled": ["failed"]}, "wait"),
        (["failed"], [], {"handled": ["failed"], "waited": 600}, 3),
        (["unfinished"], [], {"waited": 600}, 3),
        (["failed"], [], {"rounds": 2}, 3),
        (["passed"], [INSIDER], {"rounds": 2}, 3),
        (["failed"], [INSIDER], {"state": "closed"}, 0),
    ],
)
def test_the_next_thing_is_a_wait_a_round_or_an_exit_code(jobs, comments, given, expected):
    jobs, given = [CiJob(state, state, state) for state in jobs], dict(given)
    state, waited = given.pop("state", "open"), given.pop("waited", 0)
    pull = PullRequest(repository=REPOSITORY, number=1, url="", state=state, ci=ci_state(jobs))
    where = Destination(REPOSITORY, "main", "origin", REPOSITORY.name)
    publication = Publication(destination=where, start="", target="main", **given)
    decision = decide(pull, Feedback(jobs, comments), publication, Limits(600, 2), waited)
    if isinstance(decision, Ending):
        assert decision.exit_code == expected
    else:
        assert (decision.keys if decision else "wait") == expected
