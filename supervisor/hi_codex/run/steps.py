"""The steps that the table can call for. Each says what it does and which event ends it."""

import msgspec

from hi_codex.codex import events as codex
from hi_codex.records.run_record import Ending
from hi_codex.run import events
from hi_codex.run.faults.retry import Wait


class Conclude(msgspec.Struct):
    """An event that a rule has concluded, which the supervisor handles next."""

    event: events.Fact


class Interrupt(msgspec.Struct):
    """Cut the present task short, and end every process that it or the agent has left running.

    `Attempt` and `Pause` then end with their usual event, and other tasks with `Ready`. Those that
    only keep the files safe, `Prepare`, `SaveTurn` and `End`, are never cut short.
    """


class Recap(msgspec.Struct):
    """The summaries and handoffs to write in the background.

    No summary is written if `summary.mode` is off, or if the session holds no message yet. Once a
    signal or the program that supervises the run has asked for an exit, no model is waited for.
    """

    summary: str = ""  # write a summary with this note
    handoff: str = ""  # write a handoff for this reason
    close_handoffs: bool = False  # so that nobody takes over finished work
    last_summary: Ending | None = None  # write the summary of this ending
    cut_short: bool = False  # make those that are under way from facts alone, without a model


class Task(msgspec.Struct):
    """A step that takes time. One runs at a time, and `dispatch.py` names its function.

    `Attempt` and `Check` end with `WorkspaceLost` if they find that the workspace is gone.
    """


class SetUp(Task):
    """Run the command that makes a new worktree usable. It ends with `SetUpFinished`."""

    command: str


class Prepare(Task):
    """Take the checkpoint before the work. It ends with `Prepared` or `PreparationFailed`."""

    restore: bool  # first put back the protected files, which a killed run may have left changed


class BeginTurn(Task):
    """Take a checkpoint if the files may differ from the last. It ends with `TurnStarted`."""

    message: str = ""  # by default the next in the queue
    assuming: codex.Question | None = None


class RunApproved(Task):
    """Run the command that a person approved. It ends with `ApprovedCommandEnded`."""


class Attempt(Task):
    """Run `codex exec` on the unfinished turn, and report each event of its stream and rollouts.

    Any such event but a reconnect means that it `Progressed`. Once none has come for the silence
    or the stall timeout, it keeps reporting `Silence`. That clock stops while the agent sleeps.

    It ends with `AttemptEnded`, even if Codex has to be ended because it lingers after its turn.
    `AttemptEnded` has no fault if the stream or the rollout shows the turn's end and neither shows
    a failure. After `AttemptAbandoned`, it has that event's fault and is not marked interrupted.
    If another run already waits for a usage limit, it starts nothing and ends with `LimitShared`.
    """


class Pause(Task):
    """Wait before the next attempt. It ends with `PauseEnded`.

    It begins with `LimitWaitStarted` if the wait is for a limit, and otherwise `BackoffStarted`.
    If a person's `Retry` cuts a shared wait short, runs that start later do not join it either.
    """

    wait: Wait
    shared: bool  # the other runs on the account wait for the same reset, and wake one by one


class SaveTurn(Task):
    """Put the protected files back, take a checkpoint and commit. It ends with `TurnSaved`."""


class Audit(Task):
    """Ask a side call whether the goal is met. It ends with `AuditEnded` or `AuditFailed`."""


class Review(Task):
    """Have a fresh Codex, which can read the files, look for faults. It ends with `ReviewEnded`."""


class CheckOldCode(Task):
    """Run the checks on the old code with any new tests. It ends with `OldCodeChecked`."""


class Follow(Task):
    """Push the work, open or update its pull request, and watch that, through any outage.

    It ends with `FeedbackCame` if Codex has something to mend, and otherwise `FollowingEnded`.
    """


class Relay(Task):
    """Write the handoff, for a fresh session. It ends with `Relayed` or `RelayFailed`."""


class Check(Task):
    """Run the checks until one fails. Protected files are put back before and after them.

    In a worktree, the set-up runs first if a manifest has changed, and checks that pass run again
    on a clean checkout if the worktree differs from its commit. It ends with `ChecksEnded`.

    Before the work, every check runs, and it ends with `CheckedFirst`.
    """

    before_work: bool = False


class End(Task):
    """End Codex, count the changed files and describe any request. It ends with `RunEnded`."""

    ending: Ending
    summarize: bool
    spare_processes: bool  # those that the agent left running, such as a server
    restore: bool  # put the protected files back
    commit: bool  # commit what an unfinished turn did, in a worktree
    checkpoint: bool
    draft: bool = False  # push the unfinished work as a draft


Step = Task | Conclude | Interrupt | Recap | tuple["Step | None", ...]  # several go in order
