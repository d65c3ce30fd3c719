"""Keeps each run's Slack message up to date, and its thread filled, across restarts."""

import contextlib
import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from hi_codex.clock import now
from hi_codex.config.remote import Slack
from hi_codex.control.catalog import Catalog, Row
from hi_codex.control.documents import folder_of
from hi_codex.control.slack import cards
from hi_codex.control.slack.failures import RetryTimer, code_of
from hi_codex.control.wire import fingerprint
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_json, write_json
from hi_codex.masking.masker import Mask
from hi_codex.records.event_types import EventType
from hi_codex.records.folder import EventLog
from hi_codex.records.store import run_store
from hi_codex.status.status import Status
from hi_codex.times import timestamp
from hi_codex_notifiers import Notification
from hi_codex_notifiers.block_kit import Message, without_blocks
from hi_codex_notifiers.notification import PASSING_TYPES

_WITH_MENTION = {EventType.RUN_WAITING, EventType.RUN_COMPLETED, EventType.RUN_FAILED}
_POSTED = {*PASSING_TYPES, *_WITH_MENTION, EventType.RUN_STOPPED, EventType.RUN_COMPACTED}
_POSTED |= {EventType.HANDOFF_WRITTEN, EventType.SUMMARY_READY}
_POSTED |= {EventType.RUN_RECOVERED, EventType.APPROVAL_DECIDED}
_BETWEEN_RECURRING_SECONDS = 600
_LOG_LAG = timedelta(seconds=10)  # a run's last events may follow its record's last change
_LATE = timedelta(minutes=1)
_UNSENDABLE = {"invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long"}
_GONE = {"message_not_found", "cant_update_message", "edit_window_closed", "is_archived"}

_log = logging.getLogger(__name__)


class Thread(msgspec.Struct, rename="camel", kw_only=True):
    """A run's Slack thread, stored as `slack.json` beside the run's plan."""

    format: int = FORMAT
    channel: str
    ts: str
    card: str  # a digest of the message as Slack has it
    offset: int  # in events.jsonl, past what has been posted
    told_at: dict[str, float] = {}  # when each type of event that recurs was last posted
    final: datetime | None = None  # the record's `updatedAt`, once all its events are posted
    final_status: str | None = None  # a digest of it, as an undo or a landing keeps `updatedAt`


class Mirror:
    def __init__(
        self, web: WebClient, config: Slack, catalog: Catalog, mask: Mask, base_url: str
    ) -> None:
        self._web, self._config, self._catalog = web, config, catalog
        self._mask, self._base_url = mask, base_url
        self._started = self._looked = now()
        self._retry = RetryTimer("post to Slack")
        self._threads: dict[str, Thread] = {}
        self._left_out: set[str] = set()
        for run_id in run_store.all_ids():
            try:
                self._threads[run_id] = read_thread(_thread_file(run_id))
            except FileNotFoundError:
                continue
            except (HiCodexError, OSError) as error:
                self._left_out.add(run_id)
                _log.warning("Run %s is left out of Slack: %s", run_id, error)
        self._due = set(self._threads)

    def run_of_thread(self, channel: str, ts: str) -> str | None:
        threads = list(self._threads.items())  # a copy, as another thread adds to it
        return next((id for id, one in threads if (one.channel, one.ts) == (channel, ts)), None)

    def catch_up(self) -> None:
        # With a margin, since the catalog comes round to an old run that was resumed only later.
        since, self._looked = max(self._started, self._looked - timedelta(hours=1)), now()
        self._due |= {row.id for row in self._catalog.since(since)} - self._left_out
        self._due |= self._catalog.take_changed() & self._threads.keys()
        if self._retry.waiting:
            return
        try:
            for run_id in sorted(self._due):
                listed = self._catalog.row_and_status(run_id)
                if listed is None or self._mirror(*listed):
                    self._due.discard(run_id)
            self._retry.succeeded()
        except (SlackClientError, OSError) as error:
            self._retry.failed(error)

    def _mirror(self, row: Row, status: Status) -> bool:
        """Bring the run's message and thread up to date. Return True if nothing more will come."""
        thread = self._threads.get(row.id)
        digest = fingerprint(msgspec.json.encode([status.for_programs(), row.files_changed]), 16)
        if thread and thread.final == row.updated_at:
            if thread.final_status is None:  # an upgrade must not edit every old message
                thread.final_status = digest
                self._save(row.id, thread)
            if thread.final_status == digest:
                return True
        over = row.settled and now() > row.updated_at + _LOG_LAG
        thread = self._show_card(row, status, thread)
        with contextlib.suppress(HiCodexError, PermissionError):  # the run's page says why
            self._post_events(row.id, thread)
        if over:
            thread.final, thread.final_status = row.updated_at, digest
            self._save(row.id, thread)
        return over

    def _show_card(self, row: Row, status: Status, thread: Thread | None) -> Thread:
        steerable = bool(self._config.allowed_users)
        project = self._catalog.project_name(row.cwd)
        card = cards.card(row, status, project, self._mask, self._base_url, steerable=steerable)
        digest = fingerprint(msgspec.json.encode(card), 16)
        if thread and thread.card == digest:
            return thread
        if thread and self._update(thread, card):
            thread.card = digest
        else:
            offset = thread.offset if thread else self._offset_at_start(row.id)
            posted = _send(self._web.chat_postMessage, card, channel=self._config.channel or "")
            channel, ts = str(posted["channel"]), str(posted["ts"])
            thread = Thread(channel=channel, ts=ts, card=digest, offset=offset)
        self._save(row.id, thread)
        return thread

    def _update(self, thread: Thread, card: Message) -> bool:
        """Edit the message. Return False if it is gone, so that a new one must replace it."""
        content = {"text": card["text"], "blocks": card["blocks"]}
        try:
            # Slack keeps a message's old blocks unless it is given an empty list.
            _send(self._web.chat_update, content, channel=thread.channel, ts=thread.ts, blocks=[])
        except SlackApiError as error:
            if code_of(error) not in {*_GONE, "channel_not_found"}:
                raise
            return False
        return True

    def _offset_at_start(self, run_id: str) -> int:
        """Find where the log stood when this server started. A thread does not replay the past."""
        offset, started = 0, timestamp(self._started)
        with contextlib.suppress(HiCodexError, PermissionError):
            log = EventLog(folder_of(run_id))
            for event in log.read():
                if event.time >= started:
                    break
                offset = log.offset
        return offset

    def _post_events(self, run_id: str, thread: Thread) -> None:
        log = EventLog(folder_of(run_id), thread.offset)
        news = [(event, log.offset) for event in log.read() if _is_news(event)]
        record = run_store.record(run_id)
        if record.ended and not record.settled:
            return  # the ending is posted together with its summary
        news, late = _with_summaries_in_endings(news), timestamp(now() - _LATE)
        for event, offset in news:
            is_stale = event.type in PASSING_TYPES and event.time < late and event != news[-1][0]
            due = thread.told_at.get(event.type, 0) + _BETWEEN_RECURRING_SECONDS
            if not is_stale and time.time() > due:
                self._reply(thread, event)
                thread.offset = offset
                self._save(run_id, thread)
        thread.offset = log.offset

    def _reply(self, thread: Thread, event: Notification) -> None:
        has_mentions = event.type in _WITH_MENTION or event.data.get("question")
        mentions = self._config.allowed_users if has_mentions else ()
        message = cards.reply(event, self._mask, mentions)
        try:
            _send(self._web.chat_postMessage, message, channel=thread.channel, thread_ts=thread.ts)
        except SlackApiError as error:
            if code_of(error) not in _UNSENDABLE | _GONE:
                raise
            _log.warning("Slack refused a %s message (%s).", event.type, code_of(error))
        if event.type in PASSING_TYPES:
            thread.told_at[event.type] = time.time()

    def _save(self, run_id: str, thread: Thread) -> None:
        self._threads[run_id] = thread
        if run_store.exists(run_id):  # or the folder of a pruned run would come back
            write_json(_thread_file(run_id), thread, sync=False)


def _with_summaries_in_endings(
    news: list[tuple[Notification, int]],
) -> list[tuple[Notification, int]]:
    by_id, kept = {event.id: event for event, _ in news}, []
    for event, offset in news:
        if ending := by_id.get(event.data.get("ending", "")):
            ending.message = f"{ending.message}\n\n{event.data['narrative']}".rstrip()
        else:
            kept.append((event, offset))
    return kept


def _is_news(event: Notification) -> bool:
    return event.type in _POSTED and not event.data.get("routine")


def _send(method: Callable[..., SlackResponse], message: Message, **where: object) -> SlackResponse:
    try:
        return method(**where | message)
    except SlackApiError as error:
        if code_of(error) not in _UNSENDABLE:
            raise
    return method(**where | without_blocks(message))


def read_thread(path: Path) -> Thread:
    return read_json(path, Thread, remedy="Delete it, and the run gets a new message.")


def _thread_file(run_id: str) -> Path:
    return run_store.folder(run_id) / "slack.json"
