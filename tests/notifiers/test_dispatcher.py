import subprocess
import threading

import anyio
import pytest

from hi_codex_notifiers import Action, Audience, DeliveryError, channel, channel_queue, dispatcher
from hi_codex_notifiers.outbox import Outbox
from hi_codex_notifiers.webhook import Webhook
from tests.notifiers.support import Fake, notice, python, raising, refusing_url, until

pytestmark = pytest.mark.anyio
PROGRAMS = Audience.PROGRAMS


async def hang(notification):
    await anyio.sleep_forever()


async def test_each_audience_gets_only_what_is_posted_to_it(dispatch):
    channels = [Fake(name=audience, audience=audience) for audience in Audience]
    async with dispatch(*channels) as sender:
        sender.post(notice("a"), PROGRAMS)
        sender.post(notice("b"), PROGRAMS, Audience.PEOPLE)
        sender.post(notice("c"), *Audience)
    assert [each.ids for each in channels] == [["a", "b", "c"], ["b", "c"], ["c"]]


async def test_every_string_is_masked_before_it_is_stored_or_sent(dispatch, outbox):
    fake = Fake(raising(DeliveryError("down", retry_after=600)), destination="there")
    hidden = "hunter" + "2"
    full = notice(
        title=hidden,
        message=f"a {hidden} \ud83d",
        run={"goal": hidden, "turns": [{"text": (hidden,)}], "attempts": 2},
        actions=[Action("stop", hidden, f"https://example.invalid/{hidden}")],
        data={hidden: True},
    )
    async with dispatch(fake, mask=lambda text: text.replace(hidden, "*")) as sender:
        sender.post(full, PROGRAMS)
    assert hidden.encode() not in outbox.read_bytes()
    fake.behave = None
    async with dispatch(fake):
        pass
    assert fake.got == [
        notice(
            title="*",
            message="a * ?",
            run={"goal": "*", "turns": [{"text": ["*"]}], "attempts": 2},
            actions=[Action("stop", "*", "https://example.invalid/*")],
            data={"*": True},
        )
    ]


async def test_a_channel_that_hangs_or_raises_harms_no_other(dispatch, reports):
    broken = Fake(raising(KeyError("https://example.invalid/private")), name="broken")
    stuck, sound = Fake(hang, name="stuck"), Fake()
    async with dispatch(stuck, broken, sound) as sender:
        for id in "abc":
            sender.post(notice(id), PROGRAMS)
        await until(lambda: sound.ids == broken.tried == ["a", "b", "c"])
        sender.hurry()
    assert reports == [
        "Not delivered to broken (the channel raised KeyError): run.completed. "
        "Check it with `hi-codex notify-test`.",
        "Not delivered to stuck (no answer in time): run.completed ×3.",
    ]


async def test_a_hung_attempt_is_given_up_and_made_again(dispatch, monkeypatch):
    monkeypatch.setattr(channel, "ATTEMPT_SECONDS", 0.02)

    async def hang_once(notification):
        if len(fake.tried) == 1:
            await anyio.sleep_forever()

    async with dispatch(fake := Fake(hang_once)) as sender:
        sender.post(notice(), PROGRAMS)
    assert (fake.tried, fake.ids) == (["n1", "n1"], ["n1"])


async def test_hurry_cuts_a_drain_that_has_begun(dispatch, reports, monkeypatch):
    monkeypatch.setattr(dispatcher, "DRAIN_SECONDS", 3600)
    monkeypatch.setattr(dispatcher, "HURRIED_SECONDS", 0.01)

    async def hurry_and_hang(notification):
        sender.hurry()
        await anyio.sleep_forever()

    async with dispatch(fake := Fake(hurry_and_hang)) as sender:
        sender.post(notice(), PROGRAMS)
    assert fake.tried == ["n1"]
    assert "Not delivered to fake" in reports[0]


async def test_a_refused_connection_is_tried_once_at_exit(dispatch, reports, outbox):
    with refusing_url() as url:
        async with dispatch(Webhook(f"{url}/private")) as sender:
            sender.post(notice("a", "run.started"), PROGRAMS)
            sender.post(notice("b"), PROGRAMS)
    assert Outbox(outbox).statistics() == (2, {("webhook", "retried"): 1})
    assert reports == [
        "Not delivered to webhook (no connection): run.started, run.completed. "
        "Kept in the outbox for the next run, or `hi-codex notify-test`."
    ]


@pytest.mark.parametrize("in_flight", [False, True])
async def test_an_exit_cuts_a_long_backoff_short_for_a_last_try(dispatch, monkeypatch, in_flight):
    async def fail_once(notification):
        if len(fake.tried) == 1:
            if in_flight:
                await leaving.wait()
            raise DeliveryError("down", retryable=True)

    leaving = anyio.Event()
    monkeypatch.setattr(channel_queue, "FIRST_BACKOFF_SECONDS", 3600)
    monkeypatch.setattr(channel_queue, "LONGEST_BACKOFF_SECONDS", 3600)
    async with dispatch(fake := Fake(fail_once)) as sender:
        sender.post(notice(), PROGRAMS)
        await until(lambda: fake.tried)
        await anyio.wait_all_tasks_blocked()
        leaving.set()
    assert fake.ids == ["n1"]


@pytest.mark.parametrize(("retry_after", "tries"), [(None, channel_queue.TRIES_AT_EXIT), (600, 1)])
async def test_an_exit_stops_trying_when_nothing_can_be_gained(dispatch, retry_after, tries):
    fake = Fake(raising(DeliveryError("busy", retryable=True, retry_after=retry_after)))
    async with dispatch(fake) as sender:
        sender.post(notice(), PROGRAMS)
    assert len(fake.tried) == tries


async def test_the_drain_happens_under_cancellation(dispatch):
    fake = Fake(lambda notification: anyio.sleep(0.01))
    with anyio.CancelScope() as scope:
        async with dispatch(fake) as sender:
            sender.post(notice(), PROGRAMS)
            scope.cancel()
            await anyio.sleep_forever()
    assert fake.ids == ["n1"]


async def test_the_bodys_exception_comes_out_as_it_is_after_the_drain(dispatch):
    with pytest.raises(LookupError):
        async with dispatch(fake := Fake()) as sender:
            sender.post(notice(), PROGRAMS)
            raise LookupError
    assert fake.ids == ["n1"]


async def test_the_queue_in_memory_is_bounded(dispatch, reports, monkeypatch):
    monkeypatch.setattr(channel_queue, "MAX_QUEUED", 3)
    async with dispatch(fake := Fake()) as sender:
        for id in "abcdef":
            sender.post(notice(id), PROGRAMS)
    assert fake.ids == ["a", "e", "f"]
    assert reports == ["Over 3 notices wait for fake; old ones go."]


def test_a_server_that_never_answers_does_not_keep_the_process_alive(server, outbox):
    released = threading.Event()
    server.answer = lambda path: released.wait(120) and 200
    code = """
import anyio, pathlib, sys
from hi_codex_notifiers import *
from hi_codex_notifiers import dispatcher, http, webhook
dispatcher.DRAIN_SECONDS, http.ANSWER_SECONDS = 0.5, 3600
async def main():
    channels = [webhook.Webhook(sys.argv[1])]
    async with Dispatcher(channels, pathlib.Path(sys.argv[2]), str, print) as sender:
        sender.post(Notification("a", "run.failed", "", "", "", {}), Audience.PROGRAMS)
anyio.run(main)
"""
    try:
        said = subprocess.check_output(python(code, server.url, outbox), text=True, timeout=60)
    finally:
        released.set()
    assert "webhook (no answer in time): run.failed. Kept in the outbox" in said


def test_without_channels_nothing_slow_is_imported_and_nothing_is_written(scratch_home):
    code = """
import anyio, pathlib, sys
from hi_codex.channels import open_dispatcher
from hi_codex.config.load import load_settings
from hi_codex_notifiers import *
async def main():
    async with open_dispatcher(load_settings(pathlib.Path.home()), str, print) as sender:
        sender.post(Notification("a", "run.failed", "", "", "", {}), *Audience)
anyio.run(main)
slow = "httpx notifypy apprise sqlite3 importlib.metadata markdown_it json5".split()
print([name for name in slow if name in sys.modules])
"""
    assert subprocess.check_output(python(code), text=True) == "[]\n"
    assert list(scratch_home.iterdir()) == []
