"""The supervising loop: turns until the work is done, attempts until a turn completes."""

import random
import time
from datetime import timedelta

import anyio
from msgspec.structs import replace

from hi_codex.clock import now
from hi_codex.codex import events
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config.load import Settings
from hi_codex.process.keeper import Keeper
from hi_codex.run import messages
from hi_codex.run.attempt import Attempt
from hi_codex.run.bounds import Bounds
from hi_codex.run.changes import Changes
from hi_codex.run.checks import Checks
from hi_codex.run.circles import Circles
from hi_codex.run.handoffs import Handoffs
from hi_codex.run.journal import Journal
from hi_codex.run.notices import Notices
from hi_codex.run.plan import Turn
from hi_codex.run.recaps import Recaps
from hi_codex.run.record import Assumption
from hi_codex.run.retry import Pause, RetryPolicy
from hi_codex.run.states import TABLE, Ending, ExitCode, Trigger
from hi_codex.run.verdict import Outcome, Undecided, Unfinished, Verdict, judge, stated_assumption
from hi_codex.text import one_line

_DONE = Ending(Trigger.FINISH, ExitCode.COMPLETE, model_usable=True)
_CLOCK_CHECK_SECONDS = 1
_MOST_ASSUMPTIONS = 20
_CIRCLING = Ending(
    Trigger.FAIL,
    ExitCode.SPENT,
    "Codex kept repeating the same work and never answered. It needs a hint.",
    '--followup "HINT"',
    model_usable=True,
)


class Supervisor:
    """One stretch of work: from a start or a resume to one of the three ended states."""

    def __init__(
        self,
        journal: Journal,
        notices: Notices,
        changes: Changes,
        recaps: Recaps,
        handoffs: Handoffs,
        settings: Settings,
        codex: str,
    ) -> None:
        self._journal, self._plan, self._record = journal, journal.plan, journal.record
        self._notices, self._changes, self._recaps = notices, changes, recaps
        self._settings, config = settings, settings.config
        self._circles = Circles()
        self._unfinished: Unfinished | None = None
        self._tree: object = None  # when the turn began
        self._attempt_tree: object = None
        self._over_budget_at: int | None = None
        self._handoffs, self._config, self._codex = handoffs, config, codex
        self._bounds = Bounds(config.budget, self._record)
        self._policy = RetryPolicy(config.retry, self._bounds.max_wait, random.random)
        self._checks = Checks(journal, config.until_timeout_ms / 1000)
        self._keeper = Keeper()
        self._stretch = anyio.CancelScope()
        self._step = anyio.CancelScope()
        self.ending: Ending | None = None  # once it is set, no more work is taken up

    def halt(self, ending: Ending) -> None:
        """End the stretch, whatever it is doing. The first reason stands."""
        self.ending = self.ending or ending
        self._stretch.cancel()

    def interrupt(self) -> None:
        """Cut short the present attempt, pause or check, and look again at what to do."""
        self._step.cancel()

    async def work(self) -> Ending:
        """Whatever happens here, no process is left behind unless the work completed."""
        async with self._keeper:
            left = self._bounds.seconds - self._journal.count_time()
            self._stretch.deadline = anyio.current_time() + left
            with self._stretch:
                await self._keeper.prepare()
                self._tree = self._attempt_tree = await self._changes.begin()
                while self._plan.unfinished and not self.ending:
                    with anyio.CancelScope() as self._step:
                        await self._advance()
            if not self._plan.unfinished:  # even if a stop came in the last moment
                self.ending = _DONE
            # Only the deadline leaves no reason.
            ending = self.ending = self.ending or self._bounds.out_of_time(self._record.elapsed)
            if ending is _DONE:
                left_running = map(self._journal.mask, await self._keeper.release())
                self._record.left_running = [one_line(process, 120) for process in left_running]
        await self._changes.tally(TABLE[ending.trigger][1])
        return ending

    async def _advance(self) -> None:
        plan = self._plan
        plan.drop_superseded_turn()
        self._journal.move(Trigger.PROGRESS)
        if plan.turn and (ending := self._bounds.out_of_tokens()):
            self.halt(ending)
        elif plan.turn and self._handoffs.relay_reason:
            await self._handoffs.relay()
            self._policy.progressed()
        elif plan.turn:
            await self._try_turn()
        elif not plan.queue or (plan.last_turn and not plan.urgent):
            await self._judge()
        elif await self._may_begin_turn() and plan.queue:
            self._checks.forget_failures()
            self._begin_turn(plan.next_message())

    async def _may_begin_turn(self) -> bool:
        if ending := self._bounds.out_of_turns():
            self.halt(ending)
            return False
        if self._record.attempts:  # after the last check, whose own output is not work
            self._tree = self._attempt_tree = await self._changes.snapshot()
        return True

    def _begin_turn(self, message: str) -> None:
        self._plan.turn, self._plan.last_turn = Turn(message), None
        self._circles, self._unfinished = Circles(), None
        self._record.turns += 1
        self._record.verified = False
        self._policy.progressed()
        self._journal.note("turn.started", f"Turn {self._record.turns}", message)

    async def _try_turn(self) -> None:
        self._handoffs.attempt_began()
        self._record.attempts += 1
        self._record.activity = "waiting for the model"
        self._journal.note("attempt.started", f"Attempt {self._record.attempts}")
        self._journal.save()
        attempt = Attempt(
            self._journal, self._notices, self._config, self._observe, self._unfinished
        )
        turn = self._plan.turn
        try:
            await attempt.run(self._keeper, self._codex)
        finally:
            self._changes.saw(attempt.touched)
            self._unfinished = attempt.unfinished
            if attempt.work and self._plan.session:
                self._plan.session.worked = True
                self._policy.progressed()
            if turn and self._plan.turn is None:
                self._handoffs.turn_completed()
                self._note_assumption(turn)
            if attempt.fault and attempt.fault.kind is FaultClass.SAFETY:  # it outranks a relay
                self._handoffs.relay_reason = ""
                await self._recover(attempt.fault)
        await anyio.lowlevel.checkpoint()  # a stop that came meanwhile outranks the fault
        if self._plan.turn is None:
            return
        if (attempt.work or not attempt.fault) and await self._is_circling(attempt):
            self.halt(_CIRCLING)
        elif attempt.fault:
            await self._recover(attempt.fault)
        else:
            self._journal.note("turn.nudged", "Not finished yet", why=attempt.unfinished)

    async def _is_circling(self, attempt: Attempt) -> bool:
        before, self._attempt_tree = self._attempt_tree, await self._changes.snapshot()
        changed = before is None or before != self._attempt_tree  # outside git, assume that it did
        faulted = attempt.unfinished is None and before is not None
        return self._circles.is_circling(attempt.work, changed_files=changed, faulted=faulted)

    def _note_assumption(self, turn: Turn) -> None:
        latest = self._record.assumptions[-1:]
        if latest and not latest[0].assumed and turn.assuming:
            latest[0].assumed = self._journal.clean(stated_assumption(turn.evidence.reply), 1000)

    def _observe(self, event: events.CodexEvent) -> None:
        self._handoffs.observe(event)
        if self._handoffs.relay_reason:
            self.interrupt()
        match event:
            case events.Compacted():
                self._record.compactions += 1
                self._notices.compacted()
                self._recaps.summarize("Codex compacted its context here; the work goes on.")
            case events.CommandStarted() | events.ToolAnswered():
                # Not at each count of tokens: the one that breaks the budget may be the answer.
                if ending := self._bounds.out_of_tokens():
                    self.halt(ending)
        if ending := self._bounds.out_of_tokens():
            used = self._record.usage.total
            self._over_budget_at = self._over_budget_at or used
            if used > self._over_budget_at:  # so the response that broke it was not the last
                self.halt(ending)

    async def _recover(self, fault: Fault) -> None:
        decision = self._policy.decide(fault, time.time())
        if isinstance(decision, Pause) and decision.trigger is Trigger.LIMIT:
            used, present = self._journal.count_time(), time.time()
            late = self._bounds.reset_out_of_reach(used, present + decision.seconds, present)
            decision = late or decision
        if isinstance(decision, Ending):
            if fault.kind is FaultClass.SET_UP:
                self._plan.model = None  # so that a resume takes the model that the user corrects
            return None if self._handoffs.rescues(fault) else self.halt(decision)
        if fault.kind is FaultClass.LOST_SESSION and self._plan.session and self._plan.turn:
            self._plan.session = self._record.session_id = None
            message = messages.session_lost(self._plan.goal, self._plan.turn.message)
            self._plan.turn = replace(
                self._plan.turn, message=message, delivered=False, addition=""
            )
        self._record.retries[fault.kind] = self._record.retries.get(fault.kind, 0) + 1
        return await self._pause(fault, decision)

    async def _pause(self, fault: Fault, pause: Pause) -> None:
        record, began = self._record, time.monotonic()
        record.resume_at = until = now() + timedelta(seconds=pause.seconds)
        record.activity = one_line(self._journal.mask(fault.message), 200)
        self._journal.move(pause.trigger)
        self._notices.pausing(fault, pause)
        limited = pause.trigger is Trigger.LIMIT
        try:
            await self._keeper.prepare()
            # A reset is a time on the wall, which goes on while a laptop sleeps. A backoff is a
            # span, which must not grow when the clock is set back.
            while (left := (until - now()).total_seconds()) > 0:
                if not limited and time.monotonic() > began + pause.seconds:
                    break
                await anyio.sleep(min(left, _CLOCK_CHECK_SECONDS))
        finally:
            record.resume_at = None
            if limited:
                record.limited_seconds += round(time.monotonic() - began, 3)

    async def _judge(self) -> None:
        plan = self._plan
        turn = plan.last_turn or Turn("")
        changed = None if self._tree is None else self._tree != await self._changes.snapshot()
        if turn.evidence.changed_files is None:
            turn.evidence.changed_files = changed
        if plan.checks:
            self._journal.move(Trigger.VERIFY)
        failure = await self._checks.verify(unchanged=changed is False)
        checks_pass = failure is None if plan.checks else None
        if judge(turn.evidence, checks_pass) is Undecided.CLOSING_QUESTION:
            turn.evidence.reply_is_final = await self._ask_about_closing_question(turn)
        if plan.urgent:  # the answer has come meanwhile
            return
        match judge(turn.evidence, checks_pass), failure:
            case _, Ending(exit_code=ExitCode.BAD_USAGE) as ending:
                self.halt(ending)
            case Verdict(outcome=Outcome.NEEDS_INPUT) as verdict, _:
                await self._on_question(verdict, turn)
            case Verdict(outcome=outcome), _:
                plan.unverified, plan.last_turn = False, None
                self._record.verified = outcome is Outcome.VERIFIED
            case _ if plan.queue:
                plan.last_turn = None  # the hint that it needs has just come
            case _, Ending() as ending:
                self.halt(ending)
            case _, str(feedback) if await self._may_begin_turn():
                self._begin_turn(feedback)

    async def _ask_about_closing_question(self, turn: Turn) -> bool:
        from hi_codex.codex.sessions import find_rollout
        from hi_codex.codex.side_call import side_call_for
        from hi_codex.run.closing_question import reply_is_final

        if self._bounds.out_of_tokens():
            return False
        plan, mask = self._plan, self._journal.mask
        rollout = find_rollout(plan.session.id) if plan.session else None
        side_call = side_call_for(self._settings, rollout, self._record.model, plan.flags)
        request = plan.goal if turn.message == plan.goal else f"{plan.goal}\n\n{turn.message}"
        try:
            return await reply_is_final(side_call, mask(request), mask(turn.evidence.reply))
        finally:
            if side_call:
                self._record.usage += side_call.spent

    async def _on_question(self, verdict: Verdict, turn: Turn) -> None:
        assert verdict.question
        record, clean = self._record, self._journal.clean
        options = tuple(clean(option, 500) for option in verdict.question.options)
        question = events.Question(clean(verdict.question.text, 4000), options)
        asked_before = any(one.question == question.text for one in record.assumptions)
        in_vain = asked_before or (turn.assuming and not turn.evidence.changed_files)
        if (
            self._config.on_question == "assume"
            and not (verdict.needs_permission or in_vain or self._bounds.out_of_turns())
            and len(record.assumptions) < _MOST_ASSUMPTIONS
            and await self._may_begin_turn()
        ):
            record.assumptions.append(Assumption(question.text))
            self._begin_turn(messages.ASSUME)
            assert self._plan.turn
            self._plan.turn.assuming = True
            return
        reason = "Codex needs an answer."
        more = ""
        if verdict.needs_permission:
            reason = "The sandbox stopped Codex, and nobody was there to approve."
            more = "-s workspace-write" if record.sandbox == "read-only" else ""
        self.halt(Ending(Trigger.STOP, ExitCode.NEEDS_INPUT, reason, more, True, question))
