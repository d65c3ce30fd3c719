"""The loop: take an event, ask `next_step` what follows, and carry that out."""

import traceback

import anyio

from hi_codex.process.keeper import Keeper
from hi_codex.run import events, steps, table
from hi_codex.run.changes.tracker import ChangeTracker
from hi_codex.run.context import StepContext
from hi_codex.run.dispatch import function_for
from hi_codex.run.launch.opened import Opened
from hi_codex.run.lifecycle import endings
from hi_codex.run.lifecycle.presence import at_work
from hi_codex.run.recorder import Recorder
from hi_codex.run.relay.recaps import Recaps
from hi_codex.tasks import Condition
from hi_codex.workspace.identity import WatchedFolder


class Supervisor:
    def __init__(self, opened: Opened, recorder: Recorder, workspace: WatchedFolder) -> None:
        state, settings = opened.state, opened.settings
        self._state, self._recorder = state, recorder
        self.changed = Condition()  # after each event
        changes = ChangeTracker(state, recorder, opened.first_checkpoint)
        self.recaps = Recaps(state, recorder, changes, settings, self.handle)
        self._context = StepContext(
            state=state,
            settings=settings,
            codex=opened.codex,
            recorder=recorder,
            workspace=workspace,
            keeper=Keeper(opened.keeper),
            changes=changes,
            recaps=self.recaps,
            emit=self.handle,
        )
        self._task: steps.Task | None = None  # decided on, and not yet begun
        self.is_gone = False

    def handle(self, event: events.Event) -> None:
        self._recorder.record(event)
        if step := table.next_step(self._state, event):
            self._carry_out(step)
        self.changed.notify()

    def _carry_out(self, step: steps.Step | None) -> None:
        match step:
            case tuple():
                for each in step:
                    self._carry_out(each)
            case steps.Conclude():
                self.handle(step.event)
            case steps.Interrupt():
                self._context.scope.cancel()
            case steps.Recap():
                self.recaps.start(step)
            case steps.Task():
                self._task, self._context.scope = step, anyio.CancelScope()

    async def serve(self) -> None:
        try:
            await self._serve()
        finally:
            # If an internal error ended the loop, no more events will come, so nobody should wait.
            self.is_gone = True
            self.changed.notify()

    async def _serve(self) -> None:
        while True:
            await self.changed.until(lambda: self._task is not None)
            self.handle(await self._work())
            self.handle(events.Ready())

    async def _work(self) -> events.RunEnded:
        """Carry out tasks until the run ends. Only completed work may leave processes behind."""
        try:
            async with at_work(self._context.settings), self._context.keeper:
                while task := self._take_task():
                    if ended := await self._do(task):
                        return ended
            raise AssertionError("no task follows, although the run has not ended")
        except Exception as error:  # not even `End` works, but whoever walked away must hear
            self.handle(events.Crashed(repr(error), traceback.format_exc()))
            self._task = None
            return events.RunFailed(endings.crashed(repr(error)))

    async def _do(self, task: steps.Task) -> events.RunEnded | None:
        try:
            event = await function_for(type(task))(self._context, task)
            if isinstance(event, events.RunEnded):
                return event
            self.handle(event)
        except Exception as error:
            if isinstance(task, steps.End):
                raise
            self.handle(events.Crashed(repr(error), traceback.format_exc()))
        return None

    def _take_task(self) -> steps.Task | None:
        if self._task is None:
            self.handle(events.Ready())
        task, self._task = self._task, None
        return task
