"""The table and the events alone, with seeded chance in the place of Codex and of the user."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from transitions import MachineError

import hi_codex
from hi_codex.codex import events as codex
from hi_codex.codex.faults import Fault, FaultClass, classify_failure
from hi_codex.config.handoff import Handoff
from hi_codex.config.schema import Budget, Config, Retry
from hi_codex.records.run_record import Audit, Doubt, Ending, RunBranch, State
from hi_codex.records.saved_run import Session, Turn
from hi_codex.run import events, steps, table
from hi_codex.run.dispatch import function_for
from hi_codex.run.machine import StateMachine
from hi_codex.run.state import CheckFailure
from hi_codex.run.turns import messages
from hi_codex.run.turns.effects import REFUSALS
from hi_codex.run.turns.queue import next_message
from tests.run.support import new_state

MOMENT = datetime(2026, 1, 1, tzinfo=UTC)
ENDINGS = ["answer", "answer", "remark", "empty", "goal", "asks", "closing", "blocked", *FaultClass]
ENDINGS.remove(FaultClass.RESERVE)  # no attempt ends with it


class World:
    """It plays each task as the real one may go, and remembers what was really said."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        config = Config(
            retry=Retry(retries=2),
            budget=Budget(max_tokens=chance.choice([None, "300k"]), max_wait="1h"),
            review=chance.random() < 0.3,
            reserve=chance.choice([None, "20%"]),
            audit=chance.random() < 0.7,
            check_first=chance.random() < 0.3,
            fallback_models=chance.choice([(), ("b", "c")]),
            on_question=chance.choice(["stop", "assume"]),
        )
        handoff = Handoff(relay=chance.random() < 0.5)
        self.state = new_state(config, handoff, checks=chance.choice([[], ["check"]]))
        self.state.record.worktree = RunBranch("/work", "branch", "main")
        self.machine = StateMachine()
        # Some worlds do one thing for ever, which no bound but the table's own would end.
        self.endings = chance.sample(ENDINGS, chance.choice([1, 2, len(ENDINGS)]))
        self.verdicts = ["met", "met", "partial", "needs_input"]
        if chance.random() < 0.1:
            self.endings, self.verdicts = ["answer"], ["partial"]
        self.task, self.interrupted, self.commands_left = None, False, 6
        self.sent, self.heard, self.last_ending, self.checks_passed = [], "", None, False

    def handle(self, event):
        before = self.state.record.state
        after = self.machine.state_after(event, before) or before
        event.apply(self.state)
        events.StateChanged(after, before).apply(self.state)
        list(event.entries(self.state))
        self.take_step(table.next_step(self.state, event))

    def take_step(self, step):
        match step:
            case tuple():
                for each in step:
                    self.take_step(each)
            case steps.Conclude():
                self.handle(step.event)
            case steps.Interrupt():
                self.interrupted = True
            case steps.Recap() | None:
                pass
            case _:
                assert self.task is None, "two tasks at once"
                self.task, self.interrupted = step, False

    def user_may_act(self):
        if not self.commands_left or self.chance.random() > 0.1:
            return
        self.commands_left -= 1
        text = f"<message {len(self.sent)}>"
        flags = [{}, {"now": True}, {"note": True}]
        sends = [events.Send(text, **one, may_answer=self.chance.random() < 0.5) for one in flags]
        asked = self.state.saved.endings - self.chance.choice([0, 0, 1])
        others = [events.Answer(asked, text), events.Retry(), events.Stop()]
        self.command(self.chance.choice([*sends, *others]))

    def command(self, command):
        ending = self.state.work.ending is not None
        if table.fits(command, self.state.record.state, ending=ending) and (
            command.effect(self.state) not in REFUSALS
        ):
            self.sent += [command.text] if hasattr(command, "text") else []
            self.handle(command)

    def play(self):
        self.command(events.Send("<goal>"))
        for _ in range(2000):
            if self.task is None:
                self.handle(events.Ready())
            if self.task is None and self.state.record.question and self.chance.random() < 0.9:
                self.user_may_act()
                continue
            if self.task is None:
                return
            task, self.task = self.task, None
            self.handle(event := self.carry_out(task))
            if isinstance(event, events.RunCompleted):
                assert self.last_ending in ("answer", "closing") or self.checks_passed
                assert self.last_ending in ("answer", "closing", "asks", "blocked") or self.asked
                assert self.checks_passed == bool(self.state.saved.checks)
        pytest.fail("the run never ended")

    def carry_out(self, task):
        state, chance = self.state, self.chance
        match task:
            case steps.End():
                self.handle(events.EndingDecided(task.ending))
                self.user_may_act()
                return events.ENDED_BY[task.ending.trigger](task.ending)
            case steps.Attempt():
                return self.attempt()
            case steps.Pause(wait):
                kind = events.LimitWaitStarted if wait.limited else events.BackoffStarted
                self.handle(kind(wait.fault, wait.seconds, MOMENT, wait.streak, wait.stated))
                self.user_may_act()
                later = state.record.updated_at + timedelta(seconds=wait.seconds + 1)
                self.handle(events.TimePassed(0, later))
                return events.PauseEnded()
            case steps.Prepare():
                self.user_may_act()
                return events.Prepared()
            case steps.SaveTurn():
                self.user_may_act()
                outcomes = [{}, {}, {}, {}, {"unresolved": ["conflicted"]}, {"error": "refused"}]
                self.handle(events.CommitTried(**chance.choice(outcomes)))
                return events.TurnSaved()
            case steps.Audit():
                self.handle(events.AuditStarted())
            case steps.Review():
                self.handle(events.ReviewStarted())
            case steps.Relay():
                self.handle(events.RelayStarted())
            case steps.Check() if state.saved.checks:
                self.handle(events.CheckStarted("check"))
        self.user_may_act()
        match task:
            case _ if self.interrupted:
                return events.Ready()
            case steps.BeginTurn(message=""):
                return events.TurnStarted(*next_message(state.saved))
            case steps.BeginTurn():
                return events.TurnStarted(task.message, assuming=task.assuming)
            case steps.Relay() if chance.random() < 0.5:
                return events.RelayFailed("no room")
            case steps.Relay():
                return events.Relayed(messages.takeover("seed", "", state.saved.turn.unsent))
            case steps.Review():
                return events.ReviewEnded([Doubt(chance.choice(["review", "review_severe"]), "")])
            case steps.Check(before_work=True):
                return events.CheckedFirst(passed=chance.random() < 0.5)
            case steps.Check():
                code = chance.choice([0, 1, 1]) if state.saved.checks else 0
                self.checks_passed = bool(state.saved.checks) and not code
                self.handle(events.CheckFinished("check", code, ""))
                failure = CheckFailure("check", code, "") if code else None
                return events.ChecksEnded(failure, chance.choice([True, False, None]), tree="tree")
            case steps.Audit() if chance.random() < 0.3:
                fault = Fault(chance.choice(list(FaultClass)), "fault")
                return events.AuditFailed(fault, self.now(), chance.random())
            case steps.Audit():
                verdict = chance.choice(self.verdicts)
                question = codex.Question("Which?") if verdict == "needs_input" else None
                return events.AuditEnded(
                    Audit(verdict, "", ["rest"] * (verdict != "met")), question
                )
            case steps.CheckOldCode():
                return events.OldCodeChecked()
        return events.Ready()

    def now(self):
        return self.state.record.updated_at.timestamp()

    def attempt(self):
        state, chance = self.state, self.chance
        self.handle(events.AttemptStarted())
        message = messages.for_attempt(state.saved, state.work.nudge_reason)
        if state.saved.session is None:
            self.handle(events.SessionJoined(f"session {state.record.attempts}"))
        ending, self.checks_passed = chance.choice(self.endings), False
        script = [codex.UserMessage(message)]
        if chance.random() < 0.5:
            tokens = chance.choice([1000, 1000, 1000, 90_000])
            count = codex.TokensCounted(codex.Usage(), tokens, 100_000)
            script += [codex.ResponseBilled(codex.Usage(tokens)), count]
            window = codex.UsageWindow(chance.choice([10, 90]), 300, self.now() + 60)
            script += [codex.WindowsReported((window,))]
            script += [codex.CommandFinished("", "make", 0, ""), codex.ToolAnswered(10)]
        script += {
            "answer": [codex.AgentMessage("Done.")],
            "goal": [codex.AgentMessage("Half done.")],
            "remark": [codex.AgentMessage("Next I will.", commentary=True)],
            "asks": [codex.QuestionAsked(codex.Question("Which?")), codex.AgentMessage("Wait.")],
            "closing": [codex.AgentMessage("Shall I?")],
            "blocked": [codex.WorkBlocked("approval"), codex.AgentMessage("I cannot.")],
        }.get(ending, [])
        fault = (
            Fault(ending, "fault", of_one_model=chance.random() < 0.3)
            if isinstance(ending, FaultClass)
            else None
        )
        for event in [*script, *([] if fault else [codex.TurnCompleted()])]:
            self.user_may_act()
            if self.interrupted:
                fault = Fault(FaultClass.PASSING, "killed")
                break
            self.heard += message if isinstance(event, codex.UserMessage) else ""
            self.handle(events.FromRollout(event, 0))
            if isinstance(event, codex.CommandFinished):
                self.handle(events.FromStream(event))
        if not fault:
            self.handle(events.CodexEndedTurn(ending == "goal", False))
        self.last_ending = fault or ending
        self.asked = not fault and bool(state.saved.turn.evidence.questions)
        self.asked |= not fault and ending == "goal" and bool(state.saved.turn.evidence.blocked)
        return events.AttemptEnded(fault, self.interrupted, False, self.now(), chance.random())


@pytest.mark.parametrize("first_seed", range(0, 1200, 300))
def test_every_run_ends_completes_only_finished_turns_and_loses_no_message(first_seed):
    outcomes = set()
    for seed in range(first_seed, first_seed + 300):
        world = World(seed)
        world.play()
        saved = world.state.saved
        kept = "".join([world.heard, *saved.waiting, saved.turn.unsent if saved.turn else ""])
        assert [text for text in world.sent if text not in kept] == [], seed
        assert saved.record.ended, seed
        assert saved.record.state is not State.COMPLETE or not saved.has_work, seed
        outcomes.add(saved.record.outcome)
    assert outcomes == set(hi_codex.Outcome)


STOPPED = Ending("stop", 4)


def test_a_stop_cuts_the_recaps_short_unless_the_run_is_already_ending():
    state = new_state()
    state.record.state = State.RUNNING
    recap, halt = table.next_step(state, events.Stop())
    assert (recap, halt.event.ending.trigger) == (steps.Recap(cut_short=True), "stop")
    halt.event.apply(state)
    assert table.next_step(state, events.Stop()) is None


def test_a_new_supervisor_sends_only_what_is_owed():
    began, owing = events.SupervisionBegan(), new_state(unsummarized=STOPPED, unannounced=STOPPED)
    assert not any(table.next_step(new_state(), began))
    assert table.next_step(owing, began) == (
        steps.Recap(last_summary=STOPPED),
        steps.Conclude(events.EndRepeated(STOPPED)),
    )


def test_a_summary_that_was_put_off_is_narrated_on_leaving():
    assert table.next_step(new_state(), events.ReadyToLeave()) is None
    recap = table.next_step(new_state(unsummarized=STOPPED), events.ReadyToLeave())
    assert recap.last_summary == Ending("stop", 4, model_usable=True)


def test_an_attempt_in_another_session_is_abandoned():
    started = events.FromStream(codex.SessionStarted("new"))
    assert table.next_step(new_state(), started).event == events.SessionJoined("new")
    assert table.next_step(new_state(session=Session("new")), started) is None
    abandoned = table.next_step(new_state(session=Session("old")), started).event
    assert abandoned.fault.kind is FaultClass.SET_UP


def worn_out_state():
    """A run whose next passing fault is its last, unless a relay rescues it."""
    session = Session("one", established=True, worked=True)
    config, handoff = Config(retry=Retry(retries=0)), Handoff(relay=True)
    return new_state(config, handoff, session=session, turn=Turn("go"))


def step_after(state, fault):
    return table.next_step(state, events.AttemptEnded(fault, False, None, 0, 0))


def test_a_relay_rescues_a_compaction_that_keeps_failing():
    failed = codex.TurnFailed("Error running remote compact task: stream disconnected")
    step = step_after(worn_out_state(), classify_failure(failed, 0))
    assert isinstance(step.event, events.RelayDue)


def test_a_stall_is_no_failed_compaction_whatever_its_command_is_called():
    state = worn_out_state()
    events.FromStream(codex.CommandStarted("", "pytest test_compact.py")).apply(state)
    stall = table.next_step(state, events.Silence(10**6)).event.fault
    assert "test_compact.py" in stall.message
    assert isinstance(step_after(state, stall), steps.End)


def test_the_machine_refuses_an_event_that_the_table_does_not_allow():
    with pytest.raises(MachineError):
        StateMachine().state_after(events.RunCompleted(None), State.USAGE_LIMITED)


def test_each_task_has_a_function_that_takes_it():
    for task in steps.Task.__subclasses__():
        assert task in function_for(task).__annotations__.values()
