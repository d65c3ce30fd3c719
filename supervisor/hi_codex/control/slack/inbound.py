"""Clicks and replies from Slack, however they arrived: who may act, and each acts once."""

import html
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import msgspec
from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from hi_codex.config.remote import Slack
from hi_codex.control import steering
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import RUNS
from hi_codex.control.slack import cards
from hi_codex.control.slack.failures import code_of
from hi_codex.control.wire import fingerprint, words_for_page
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Answer, Choose, Command, Decide, message_for
from hi_codex.masking.masker import Mask
from hi_codex.records.approvals import Decision
from hi_codex.records.run_record import RETRYABLE, RunRecord
from hi_codex.records.tickets import Ticket
from hi_codex.status.actions import Verb
from hi_codex_notifiers.markdown import escape

_VERBS = {f"{cards.BUTTON_PREFIX}{verb}": verb for verb in Verb}
_WRITTEN_BY_A_PERSON = (None, "thread_broadcast", "file_share")  # subtypes; an edit is no new turn
_REDELIVERY_SECONDS = 86400  # Slack gives up sooner

_log = logging.getLogger(__name__)


class _Named(msgspec.Struct):
    id: str = ""


class _Click(msgspec.Struct):
    action_id: str = ""
    action_ts: str = ""
    block_id: str = ""
    value: str = ""


class _SlackEvent(msgspec.Struct):
    type: str = ""
    subtype: str | None = None
    bot_id: str | None = None
    user: str = ""
    channel: str = ""
    ts: str = ""
    thread_ts: str = ""
    text: str = ""


class _Payload(msgspec.Struct):
    user: _Named = msgspec.field(default_factory=_Named)
    channel: _Named = msgspec.field(default_factory=_Named)
    actions: list[_Click] = []
    event: _SlackEvent = msgspec.field(default_factory=_SlackEvent)


class _Instruction(NamedTuple):
    user: str
    channel: str
    ts: str  # of the click or the reply, and the same each time that it is delivered
    run_id: str
    text: str = ""
    thread_ts: str | None = None
    verb: Verb = Verb.CONTINUE
    question: int | None = None  # the id of the one that `text` or `option` answers
    option: int | None = None
    send_now: bool = False  # send the queue's first message at once
    decision: Decide | None = None


class Inbound:
    def __init__(
        self,
        web: WebClient,
        config: Slack,
        catalog: Catalog,
        mask: Mask,
        run_of_thread: Callable[[str, str], str | None],
    ) -> None:
        self._web, self._config, self._catalog, self._mask = web, config, catalog, mask
        self._run_of_thread = run_of_thread
        self._worker = ThreadPoolExecutor(1)

    def accept(self, payload: dict[str, Any]) -> None:
        """Queue the action and return, as Slack waits only three seconds for an answer."""
        try:
            action = self._action_in(msgspec.convert(payload, _Payload))
        except msgspec.ValidationError:
            return  # some other kind of event
        if action:
            self._worker.submit(self._answer, action)

    def _action_in(self, payload: _Payload) -> _Instruction | None:
        for click in payload.actions:
            if action := _clicked(payload, click):
                return action
        event = payload.event
        if event.type != "message" or event.bot_id or event.subtype not in _WRITTEN_BY_A_PERSON:
            return None
        text = _as_typed(event.text)
        if text.strip() and (run_id := self._run_of_thread(event.channel, event.thread_ts)):
            return _Instruction(event.user, event.channel, event.ts, run_id, text, event.thread_ts)
        return None

    def _answer(self, action: _Instruction) -> None:
        try:
            if not _is_first_delivery(action):
                return
            outcome = self._carry_out(action)
        except HiCodexError as error:
            outcome = words_for_page(error)
        except OSError as error:
            outcome = str(error)
        try:
            self._web.chat_postEphemeral(
                channel=action.channel,
                user=action.user,
                thread_ts=action.thread_ts,
                text=escape(self._mask(outcome)),
            )
        except (SlackClientError, OSError) as error:
            _log.warning("Cannot answer %s in Slack (%s): %s", action.user, code_of(error), outcome)

    def _carry_out(self, action: _Instruction) -> str:
        if action.user not in self._config.allowed_users:
            return f"Nothing was done: your id, {action.user}, is not in slack.allowedUsers."
        record = RUNS.find(action.run_id).record()
        if action.decision:
            outcome = steering.decide(record, action.decision)
        elif action.send_now:
            outcome = self._send_now(record)
        else:
            outcome = steering.carry_out(_command_of(action, record), record).words
        self._catalog.refresh(record.id)
        return outcome

    def _send_now(self, record: RunRecord) -> str:
        if record.state not in RETRYABLE or not (queue := steering.queue_of(record.id, self._mask)):
            return "Nothing was done: no message is held up any more."
        return steering.send_message_now(record, queue[0].id)


def _clicked(payload: _Payload, click: _Click) -> _Instruction | None:
    action = _Instruction(payload.user.id, payload.channel.id, click.action_ts, click.value)
    match click.action_id.split():
        case [name] if name in _VERBS:
            return action._replace(verb=_VERBS[name])
        case [cards.SEND_NOW]:
            return action._replace(send_now=True)
        case [cards.OPTION, asked, number] if number.isdecimal():
            return action._replace(question=_question_id(asked), option=int(number))
        case [cards.DECIDE, number, decision] if number.isdecimal() and decision in [*Decision]:
            by = f"{action.user} in Slack"
            return action._replace(decision=Decide(int(number), Decision(decision), by))
        case [cards.ANSWER] if click.value.strip():
            run_id, _, asked = click.block_id.partition(" ")
            return action._replace(run_id=run_id, question=_question_id(asked), text=click.value)
    return None


def _question_id(text: str) -> int:
    return int(text) if text.isdecimal() else -1  # which no question has


def _command_of(action: _Instruction, record: RunRecord) -> Command:
    if action.question is not None and action.option is not None:
        return Choose(action.question, action.option)
    if action.question is not None:
        return Answer(action.question, action.text)
    if action.text:
        return message_for(action.text, record)
    steering.require_fit(action.verb, record)
    return steering.command_for(action.verb, record, source=f"from Slack by {action.user}")


def _is_first_delivery(action: _Instruction) -> bool:
    """Identify the action by user, channel and time, as a retry may come in a new envelope."""
    name = fingerprint(f"{action.user} {action.channel} {action.ts}", 32)
    return Ticket(int(time.time()) + _REDELIVERY_SECONDS, name).spend()


def _as_typed(text: str) -> str:
    """Remove the markup that Slack adds to links and mentions."""

    def restored(found: re.Match[str]) -> str:
        address, _, label = found[1].partition("|")
        if address.startswith(("#", "!")):
            return label or address
        # Slack makes a link of anything like a host name, such as `setup.py`.
        return label if label and address.endswith(label) else address + (label and f" ({label})")

    return html.unescape(re.sub(r"<([^<>]*)>", restored, text))
