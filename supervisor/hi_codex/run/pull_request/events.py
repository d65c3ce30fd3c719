"""The events of publishing a run's branch and following its pull request."""

from collections.abc import Sequence

from msgspec.structs import replace

from hi_codex.records.event_types import EventType
from hi_codex.records.pull_request import Publication, PullRequest
from hi_codex.records.run_record import Ending
from hi_codex.run.entries import Entries, Entry
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState
from hi_codex.run.turns.commands import enqueue
from hi_codex.status.wording import pull_request_line
from hi_codex.text import one_line


class PublicationPermitted(Fact):
    publication: Publication
    goal: str = ""  # for a run that is given finished work

    def apply(self, state: RunState) -> None:
        earlier = state.saved.publication or self.publication
        state.saved.publication = replace(
            self.publication, handled=[*earlier.handled], is_partial=earlier.is_partial
        )
        if self.goal:
            state.saved.goal, state.saved.has_earlier_work = self.goal, True


class Following(Fact):
    """The work is done, and the run now only deals with GitHub."""

    activity: str
    is_pushed: bool = False

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.record.activity = one_line(state.mask(self.activity), 200)
        state.record.following, state.work.is_pushed = True, self.is_pushed


class PullRequestSeen(Fact):
    """The pull request has been opened or pushed to, or is not as it was last seen."""

    pull: PullRequest  # masked
    is_partial: bool | None = None  # of the work that was just pushed, if any was

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved, state.record.pull_request = state.saved, self.pull
        if saved.publication and self.is_partial is not None:
            saved.publication.is_partial = self.is_partial

    def entries(self, state: RunState) -> Entries:
        line = pull_request_line(self.pull)
        yield Entry(EventType.PULL_REQUEST_CHANGED, "Pull request", line)


class FeedbackCame(Fact):
    """The message and the keys are saved in one write, so a kill neither loses nor repeats any."""

    message: str
    keys: Sequence[str] = ()
    asked: str = ""  # what the reviewers wrote, against which the next audit judges too

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved = state.saved
        assert saved.publication
        state.record.following = False
        saved.publication.handled += self.keys
        saved.publication.rounds += bool(self.keys)
        state.work.files_may_differ = True  # somebody's commits may have been merged
        if self.asked:
            state.note_followup(f"Reviewers of the pull request wrote:\n\n{self.asked}")
        has_heard_goal = saved.session or saved.record.turns
        enqueue(state, self.message + ("" if has_heard_goal else f"\n\n{saved.goal}"), now=False)

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.MESSAGE_QUEUED, "From the pull request", self.message)


class FollowingEnded(Fact):
    ending: Ending

    def apply(self, state: RunState) -> None:
        assert state.saved.publication
        state.saved.publication.rounds, state.work.followed = 0, True
