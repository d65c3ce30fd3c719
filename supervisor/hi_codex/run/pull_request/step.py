"""Publishing finished work, and watching its pull request until there is something to do."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from hi_codex.config import units
from hi_codex.errors import HiCodexError
from hi_codex.github.ci import why_failed
from hi_codex.github.client import GitHub, GitHubAwayError
from hi_codex.github.comments import review_comments
from hi_codex.github.pulls import find_pull_request, read_pull_request
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import Ending
from hi_codex.records.store import batch_store
from hi_codex.run import budget, events, steps
from hi_codex.run.changes.branches import branch_in
from hi_codex.run.context import StepContext
from hi_codex.run.lifecycle.endings import DONE
from hi_codex.run.pull_request import following, publishing
from hi_codex.run.pull_request.description import describe_batch, describe_run
from hi_codex.run.pull_request.following import Feedback, Limits
from hi_codex.text import duration, printable
from hi_codex.workspace import pushing
from hi_codex.workspace.commits import merge_ref
from hi_codex.workspace.pushing import Push, RemoteAwayError
from hi_codex.workspace.status import contains
from hi_codex_notifiers.channel import off_loop

_AWAY = (GitHubAwayError, RemoteAwayError)
_LOG_PATIENCE_SECONDS = 300  # logs come from another host, which may be away on its own
_DRAFT_PAUSES = (0, 2, 10)  # seconds before each try; a run that is ending cannot wait for long


async def follow(context: StepContext, _: steps.Follow) -> events.Fact:
    """Each try begins with the push, which does nothing if the remote has the work."""
    context.emit(events.Following("opening the pull request"))
    context.emit(await context.changes.count(complete=False))
    with context.scope as scope:
        try:
            return await _Follower(context, lambda: scope.cancel_called).follow_through_outages()
        except (HiCodexError, OSError) as error:
            return events.FollowingEnded(following.not_published(str(error)))
    return events.Ready()


async def publish_unfinished(context: StepContext) -> None:
    """Push the work of a run that is ending without a pull request, or with an unfinished one."""
    problem = ""
    for seconds in _DRAFT_PAUSES:
        await anyio.sleep(seconds)
        try:
            await _Follower(context).publish()
        except _AWAY as error:
            problem = str(error)
            if isinstance(error, GitHubAwayError) and error.seconds:
                break
        except (HiCodexError, OSError) as error:
            problem = str(error)
            break
        else:
            return
    remedy = f"To push it later, run `hi-codex land {context.state.saved.id} --pr`."
    context.recorder.warn(f"The unfinished work got no draft. {problem} {remedy}")


class _Follower:
    """Requests run in threads that a stop can abandon, since each can safely be repeated."""

    def __init__(
        self, context: StepContext, is_called_off: Callable[[], bool] = lambda: False
    ) -> None:
        self._is_called_off = is_called_off
        saved, config = context.state.saved, context.state.config.pull_request
        assert saved.publication and saved.worktree
        self._context, self._state, self._saved = context, context.state, saved
        self._publication, self._worktree = saved.publication, saved.worktree
        self._destination = saved.publication.destination
        self._name = saved.publication.batch_branch or saved.worktree.branch
        self._limits = Limits(units.seconds(config.quiet_time), config.max_rounds)
        self._github = GitHub(Path(saved.worktree.project), self._destination.repository)
        self._away_since: float | None = None
        self._is_partial = saved.has_work

    async def follow_through_outages(self) -> events.Fact:
        while True:
            try:
                return await self._follow()
            except _AWAY as error:
                if self._away_since is None:
                    self._away_since = time.time()
                    self._context.recorder.warn(f"{error} hi-codex waits, and tries again.")
                away = time.time() - self._away_since
                asked = error.seconds if isinstance(error, GitHubAwayError) else 0
                seconds, most = following.backoff_seconds(away, asked), budget.max_wait(self._state)
                if away + seconds > most:
                    problem = f"{error} The wait is beyond --max-wait ({duration(most)})."
                    raise HiCodexError(problem) from None
                self._context.emit(events.Following(f"waiting for GitHub: {error}"))
                await anyio.sleep(seconds)

    async def publish(self) -> PullRequest | None:
        """Return the pull request, or None if there is no work for one."""
        github, destination = self._github, self._destination
        pull = await off_loop(partial(find_pull_request, github, destination, self._name))
        if pull and not pull.is_open:  # a person has had the last word, so nothing more is pushed
            known = self._state.record.pull_request
            return replace(pull, pushed=known.pushed) if known else pull
        if not (pull or self._state.record.file_count or self._publication.batch_branch):
            return None
        if pull and not self._state.record.pull_request:  # so that no draft replaces its work
            self._context.emit(events.PullRequestSeen(pull))
        pull = await off_loop(partial(self._push, pull))
        known, is_partial = self._state.record.pull_request, self._is_partial
        if not known or (known.pushed, self._publication.is_partial) != (pull.pushed, is_partial):
            self._context.emit(events.PullRequestSeen(pull, is_partial))
        return pull

    async def _follow(self) -> events.Fact:
        try:
            pull = await self.publish()
        except publishing.DivergedError:
            return await self._hand_over(Feedback())
        if not pull:
            return events.FollowingEnded(DONE)
        self._context.emit(events.Following(f"following {pull.url}", is_pushed=True))
        changed_at = time.monotonic()
        while True:
            before, (pull, seen) = pull, await off_loop(partial(self._look, pull))
            if (pull.commit, pull.ci) != (before.commit, before.ci):
                changed_at = time.monotonic()
            if pull != self._state.record.pull_request:
                self._context.emit(events.PullRequestSeen(pull))
            unchanged = time.monotonic() - changed_at
            decision = following.decide(pull, seen, self._publication, self._limits, unchanged)
            if isinstance(decision, Ending):
                return events.FollowingEnded(decision)
            if decision:
                return await self._hand_over(decision)
            self._away_since = None
            await anyio.sleep(following.pause_seconds(self._limits, unchanged))

    def _plan(self) -> Push:
        if not (tip := self._worktree.tip()):
            raise HiCodexError(f"The branch {self._worktree.branch} is gone. Restore it.")
        return publishing.plan_agreed(self._worktree, self._publication, tip, self._name)

    def _push(self, pull: PullRequest | None) -> PullRequest:
        saved, settings, push = self._saved, self._context.settings, self._plan()
        job = publishing.as_job(self._worktree, self._publication)
        if self._publication.batch_branch and saved.record.batch:
            description = describe_batch(batch_store.saved_record(saved.record.batch), job)
        else:
            description = describe_run(saved.record, job, is_finished=not self._is_partial)
        where = (branch_in(saved), self._github, self._destination, push, pull)
        return publishing.publish(
            *where, description, settings, lambda: settings, self._is_called_off
        )[0]

    def _look(self, known: PullRequest) -> tuple[PullRequest, Feedback]:
        pull, jobs = read_pull_request(self._github, known, self._state.mask)
        git = self._worktree.project_git()
        if pull.is_open and pull.commit != pull.pushed and contains(git, pull.pushed, pull.commit):
            pull, jobs = replace(pull, ci="none", failed=[]), []  # GitHub has yet to see our push
        comments = review_comments(self._github, pull.number) if pull.is_open else []
        ignored = sum(not comment.is_by_insider for comment in comments)
        return replace(pull, ignored_comments=ignored), Feedback(jobs, comments)

    async def _hand_over(self, feedback: Feedback) -> events.FeedbackCame:
        """Fetch the logs and anybody else's commits, and write the message for Codex."""
        jobs, mask = feedback.jobs[: following.MOST_LOGS], self._state.mask
        if self._away_since and time.time() > self._away_since + _LOG_PATIENCE_SECONDS:
            jobs = [job._replace(log_path="") for job in jobs]  # their summaries must do
        read = partial(why_failed, self._github, mask=mask)
        logs = {
            job.key: await off_loop(partial(read, job, limit=following.LOG_CHARACTERS // len(jobs)))
            for job in jobs
        }
        push, merged = await off_loop(self._plan), ""
        theirs = await off_loop(partial(pushing.fetch, self._worktree, push))
        if theirs and not await run_sync(contains, self._worktree.project_git(), push.tip, theirs):
            merge = partial(merge_ref, self._worktree, push.tracking_ref, fast_forward=True)
            # Between an end and a start, changes count as a person's, which `--protect` keeps.
            with anyio.CancelScope(shield=True):
                await self._context.changes.take("end")
                try:
                    merged = following.others_pushed([*map(printable, await run_sync(merge))])
                finally:
                    await self._context.changes.take("start")
        message = mask(following.request_for(feedback, logs, merged))
        return events.FeedbackCame(
            message, feedback.keys, following.comments_text(feedback.comments)
        )
