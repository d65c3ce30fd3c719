"""The I/O of each task. A task reports what happened as events, and decides nothing."""

from collections.abc import Awaitable, Callable
from typing import Any

from hi_codex.run import events, states
from hi_codex.run.policy.retry import Pause
from hi_codex.run.steps import attempt, boundaries, check, closing_question, pause, relay, review
from hi_codex.run.steps.context import StepContext

TASKS: dict[type, Callable[[StepContext, Any], Awaitable[events.Fact]]] = {
    states.SetUp: boundaries.set_up,
    states.Prepare: boundaries.prepare,
    states.BeginTurn: boundaries.begin_turn,
    states.Attempt: attempt.attempt,
    Pause: pause.pause,
    states.Relay: relay.relay,
    states.SaveTurn: boundaries.save_turn,
    states.Review: review.review,
    states.Check: check.check,
    states.ReadClosingQuestion: closing_question.read_closing_question,
    states.End: boundaries.end,
}
