import pytest

from hi_codex_notifiers import Dispatcher, channel_queue
from tests.notifiers.support import Server


@pytest.fixture
def server():
    server = Server()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def reports():
    return []


@pytest.fixture
def outbox(tmp_path):
    return tmp_path / "state" / "outbox.sqlite3"


@pytest.fixture
def dispatch(outbox, reports, monkeypatch):
    monkeypatch.setattr(channel_queue, "FIRST_BACKOFF_SECONDS", 0.005)

    def make(*channels, mask=str, **options):
        return Dispatcher(channels, outbox, mask, reports.append, **options)

    return make
