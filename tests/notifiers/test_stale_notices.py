import shutil
from pathlib import Path

import pytest

from hi_codex_notifiers import Audience, DeliveryError
from hi_codex_notifiers import outbox as storage
from hi_codex_notifiers.outbox import Outbox
from tests.notifiers.support import Fake, notice, raising, until

pytestmark = pytest.mark.anyio
SAMPLE = Path(__file__).parents[1] / "samples/format-1/outbox.sqlite3"
NIGHT = [
    notice("a retrying", "run.retrying", run={"id": "a"}),
    notice("b retrying", "run.retrying", run={"id": "b"}),
    notice("a failed", "run.failed", run={"id": "a"}),
    notice("no run", "run.waiting"),
    notice("a waiting", "run.waiting", run={"id": "a"}),
    notice("b limited", "run.limited", run={"id": "b"}),
    notice("a done", "run.completed", run={"id": "a"}),
    notice("no run's summary", "summary.ready"),
]
ALL = [one.id for one in NIGHT]
NEWS = ["a failed", "no run", "b limited", "a done", "no run's summary"]


def channels(behave=None):
    people = Fake(behave, name="people", audience=Audience.PEOPLE, destination="there")
    return people, Fake(behave, destination="there")


def post_all(sender):
    for one in NIGHT:
        sender.post(one, Audience.PEOPLE, Audience.PROGRAMS)


async def test_after_an_outage_people_get_the_news_and_programs_get_all(dispatch, outbox, reports):
    people, programs = channels(raising(DeliveryError("down", retryable=True)))
    async with dispatch(people, programs) as sender:
        post_all(sender)
        await until(lambda: people.tried and programs.tried)
        people.behave = programs.behave = None
    assert (people.ids, programs.ids, reports) == (NEWS, ALL, [])
    depth, deliveries = Outbox(outbox).statistics()
    assert (depth, deliveries["people", "replaced"]) == (0, 3)


async def test_so_it_is_with_a_backlog_that_an_ended_process_left(dispatch):
    async with dispatch(*channels(raising(DeliveryError("down", retry_after=600)))) as sender:
        post_all(sender)
    people, programs = channels()
    async with dispatch(people, programs):
        pass
    assert (people.ids, programs.ids) == (NEWS, ALL)


async def test_a_channel_that_keeps_up_gets_everything(dispatch):
    people, _ = channels()
    async with dispatch(people) as sender:
        post_all(sender)
    assert people.ids == ALL


async def test_a_format_1_outbox_drains_to_people(dispatch, outbox, monkeypatch):
    monkeypatch.setattr(storage, "MAX_AGE_SECONDS", 10**12)
    outbox.parent.mkdir()
    shutil.copy(SAMPLE, outbox)
    async with dispatch(people := Fake(audience=Audience.PEOPLE, destination="there")):
        pass
    assert (people.ids, Outbox(outbox).statistics().depth) == (["first", "second"], 0)
