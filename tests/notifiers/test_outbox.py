import contextlib
import shutil
import sqlite3
import subprocess
from pathlib import Path

import anyio
import pytest

from hi_codex_notifiers import Action, Audience, DeliveryError, channel_queue
from hi_codex_notifiers import outbox as storage
from hi_codex_notifiers.outbox import Outbox
from hi_codex_notifiers.webhook import Webhook
from tests.notifiers.support import Fake, notice, python, raising, until

pytestmark = pytest.mark.anyio
PROGRAMS = Audience.PROGRAMS
SAMPLE = Path(__file__).parents[1] / "samples/format-1/outbox.sqlite3"

# Posts its ids to the destination "there", whose channel prints each id or else hangs.
POSTER = """
import anyio, pathlib, sys
from hi_codex_notifiers import *
from hi_codex_notifiers import dispatcher, outbox
dispatcher.DRAIN_SECONDS = outbox.BUSY_SECONDS = 60
class Printer:
    name, audience, destination = "fake", Audience.PROGRAMS, "there"
    async def send(self, notification):
        print(notification.id, flush=True)
        await anyio.sleep(3600 if sys.argv[2] == "hang" else 0)
async def main():
    print("ready", flush=True)
    sys.stdin.read()
    async with Dispatcher([Printer()], pathlib.Path(sys.argv[1]), str, print) as sender:
        for id in sys.argv[3:]:
            sender.post(Notification(id, "run.failed", "", "", "", {}), Audience.PROGRAMS)
anyio.run(main)
"""


def start_posters(outbox, mode, *id_lists):
    """They all reach for the outbox at the same moment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    posters = [subprocess.Popen(python(POSTER, outbox, mode, *ids), **pipes) for ids in id_lists]
    assert {poster.stdout.readline() for poster in posters} == {"ready\n"}
    for poster in posters:
        poster.stdin.close()
    return posters


@pytest.fixture
def leave(dispatch, reports):
    """Ends a dispatcher with these notices undelivered."""

    async def run(*notices, destination="there"):
        down = Fake(raising(DeliveryError("down", retry_after=600)), destination=destination)
        async with dispatch(down) as sender:
            for each in notices:
                sender.post(notice(each) if isinstance(each, str) else each, PROGRAMS)
        reports.clear()

    return run


@pytest.fixture
def collect(dispatch):
    """The ids that the next dispatcher sends."""

    async def run(*ids, destination="there"):
        async with dispatch(fake := Fake(destination=destination)) as sender:
            for id in ids:
                sender.post(notice(id), PROGRAMS)
        return fake.ids

    return run


async def test_a_backlog_is_sent_first_in_order_and_once(leave, collect):
    await leave("b", "a")
    await leave("c")
    assert await collect("d") == ["b", "a", "c", "d"]
    assert await collect() == []


async def test_a_backlog_goes_only_to_its_own_destination(leave, collect):
    await leave("a")
    assert await collect("a", "b", destination="elsewhere") == ["a", "b"]
    assert await collect(destination="elsewhere") == []
    assert await collect() == ["a"]


async def test_a_channel_without_a_destination_keeps_nothing(leave, collect):
    await leave("a", destination=None)
    assert await collect(destination=None) == []


async def test_an_id_is_sent_once_however_often_it_is_posted(leave, collect):
    await leave("a", "a")
    assert await collect("a", "b", "b") == ["a", "b"]
    assert await collect("a", "b") == []


async def test_the_files_are_private_and_hold_no_url_or_key(dispatch, server, outbox):
    server.answer = lambda path: 503
    async with dispatch(Webhook(f"{server.url}/private-path", "signing-words")) as sender:
        sender.post(notice(), PROGRAMS)
        files = [outbox.parent, *outbox.parent.rglob("*")]
        assert {file.stat().st_mode & 0o077 for file in files} == {0}
    stored = outbox.read_bytes()
    assert b"All good." in stored
    assert not any(word in stored for word in (b"127.0.0.1", b"private-path", b"signing-words"))


async def test_a_live_process_keeps_its_entries_and_a_killed_one_does_not(outbox, collect):
    [poster] = start_posters(outbox, "hang", "ab")
    with poster:
        try:
            assert poster.stdout.readline() == "a\n"
            assert await collect("c") == ["c"]
        finally:
            poster.kill()
    assert await collect("d") == ["a", "b", "d"]
    assert list(outbox.with_name("outbox.sqlite3-owners").iterdir()) == []


async def test_dispatchers_in_one_process_do_not_take_each_others_entries(dispatch, collect):
    release = anyio.Event()
    async with dispatch(slow := Fake(lambda _: release.wait(), destination="there")) as sender:
        sender.post(notice("a"), PROGRAMS)
        assert await collect("b") == ["b"]
        assert await collect("c") == ["c"]
        release.set()
    assert slow.ids == ["a"]


@pytest.mark.parametrize("backlog", [[], ["old-1", "old-2"]], ids=["new file", "backlog"])
async def test_many_processes_at_once_send_everything_exactly_once(outbox, leave, backlog):
    if backlog:
        await leave(*backlog)
    id_lists = [[f"{process}-{n}" for n in range(10)] for process in range(6)]
    sent = []
    for poster, ids in zip(start_posters(outbox, "print", *id_lists), id_lists, strict=True):
        with poster:
            lines = poster.stdout.read().splitlines()
        assert lines in (ids, backlog + ids)
        sent += lines
    assert len(sent) == 60 + len(backlog)
    assert Outbox(outbox).statistics().depth == 0


@pytest.mark.parametrize(
    ("limit", "value", "kept"),
    [("MAX_AGE_SECONDS", -1, ""), ("MAX_ENTRIES", 2, "cd"), ("MAX_BYTES", 1500, "d")],
)
async def test_the_oldest_go_at_a_limit(leave, collect, reports, monkeypatch, limit, value, kept):
    await leave(*(notice(id, message="x" * 1000) for id in "abcd"))
    monkeypatch.setattr(storage, limit, value)
    assert await collect() == list(kept)
    assert reports == [f"Undelivered notices dropped at the outbox's limits: {4 - len(kept)}."]


async def test_an_old_notice_that_always_fails_does_not_block_the_rest(
    leave, collect, dispatch, monkeypatch
):
    async def choke(notification):
        if notification.id == "poison":
            raise DeliveryError("HTTP 500", retryable=True)

    await leave("poison", "a", "b")
    async with dispatch(fake := Fake(choke, destination="there")):
        pass
    assert fake.ids == []
    monkeypatch.setattr(channel_queue, "BLOCKING_SECONDS", 0)
    async with dispatch(fake):
        pass
    assert fake.ids == ["a", "b"]
    assert await collect() == ["poison"]


async def test_deliveries_are_counted_by_channel_and_result(dispatch, server, outbox):
    assert Outbox(outbox).statistics() == (0, {})
    server.script = [503, 200, 404]
    async with dispatch(Webhook(server.url), Fake()) as sender:
        sender.post(notice("a"), PROGRAMS)
        sender.post(notice("b"), PROGRAMS)
    assert Outbox(outbox).statistics().deliveries == {
        ("webhook", "retried"): 1,
        ("webhook", "delivered"): 1,
        ("webhook", "failed"): 1,
        ("fake", "delivered"): 2,
    }


def damaged(path):
    path.write_bytes(b"not a database" * 100)


def newer(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(("spoil", "said"), [(damaged, "is damaged"), (newer, "has format 2")])
async def test_an_unusable_outbox_is_left_alone_and_reported_once(
    outbox, collect, reports, spoil, said
):
    outbox.parent.mkdir()
    spoil(outbox)
    before = outbox.read_bytes()
    assert await collect("a", "a", "b") == ["a", "b"]
    assert len(reports) == 1
    assert said in reports[0]
    assert outbox.read_bytes() == before


async def test_notices_are_sent_when_the_folder_cannot_be_made(outbox, collect, reports):
    outbox.parent.write_text("a file in the way")
    assert await collect("a", "b") == ["a", "b"]
    assert [report.split()[:2] for report in reports] == [["Cannot", "write"]]


def test_notices_are_sent_when_no_file_can_grow(outbox):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    command = python(limit + POSTER, outbox, "print", "a", "b")
    _, trouble, *sent = subprocess.check_output(command, input="", text=True).splitlines()
    assert trouble.startswith(f"Cannot write {outbox}")
    assert sent == ["a", "b"]


async def test_an_outbox_that_was_locked_for_a_while_is_used_again(
    outbox, dispatch, collect, reports, monkeypatch
):
    monkeypatch.setattr(storage, "BUSY_SECONDS", 0.05)
    await collect()
    async with dispatch(fake := Fake(destination="there")) as sender:
        with contextlib.closing(sqlite3.connect(outbox, timeout=60, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            sender.post(notice("a"), PROGRAMS)
            await until(lambda: fake.ids == ["a"])
        fake.behave = raising(DeliveryError("down", retry_after=600))
        sender.post(notice("b"), PROGRAMS)
    assert "database is locked" in reports[0]
    assert await collect() == ["b"]


async def test_the_format_1_sample_opens_whole(outbox, dispatch, monkeypatch):
    monkeypatch.setattr(storage, "MAX_AGE_SECONDS", 10**12)
    outbox.parent.mkdir()
    shutil.copy(SAMPLE, outbox)
    counts = {("fake", "delivered"): 1, ("fake", "retried"): 1}
    assert Outbox(outbox).statistics() == (2, counts)
    async with dispatch(fake := Fake(destination="there")) as sender:
        sender.post(notice("delivered"), PROGRAMS)
    stop = Action("stop", "Stop", "https://example.invalid/stop")
    assert fake.got == [
        notice("first", run={"id": "r1"}, actions=[stop], data={"sticky": True}),
        notice("second", "summary.ready", "总结", "# Work\n\n- done"),
    ]
