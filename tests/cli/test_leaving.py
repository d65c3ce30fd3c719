"""What `doctor` and `--detach` say of the channels and of sleep, and staying awake by logind."""

import json
import os
import select
import threading

import pytest
from jeepney import MessageType, message_bus, new_error, new_method_return
from jeepney.io.blocking import open_dbus_connection

from hi_codex.cli.leaving import warn_before_leaving
from hi_codex.cli.settings import doctor
from hi_codex.config.load import load_settings
from hi_codex.process import sleep

HOOK = {"webhookUrl": "http://127.0.0.1:9/hook"}
CALL = MessageType.method_call


@pytest.fixture(autouse=True)
def laptop(tmp_path, monkeypatch):
    """A machine that can suspend, with no bus."""
    (tmp_path / "state").write_text("freeze mem\n")
    monkeypatch.setattr(sleep, "_SLEEP_STATES", tmp_path / "state")
    monkeypatch.setattr(sleep, "_SYSTEM_BUS", tmp_path / "no-bus")
    monkeypatch.setattr(sleep, "_CONTAINER_MARKS", (tmp_path / "container",))
    for name in ("CI", "container", "KUBERNETES_SERVICE_HOST", "CODEX_NOTIFY_DESKTOP"):
        monkeypatch.delenv(name, raising=False)


def settings(folder, **values):
    (folder / "codex-agent.json").write_text(json.dumps(values))
    return load_settings(folder)


def test_doctor_warns_of_a_desktop_that_is_not_there(tmp_path):
    alone = list(doctor._channels(settings(tmp_path)))
    assert alone[0] == ("warn", "channel", "desktop: there is no desktop session")
    assert alone[1][0] == "warn" and "Nothing tells you" in alone[1][2]
    with_hook = doctor._channels(settings(tmp_path, notify=HOOK))
    assert [verdict for verdict, _, _ in with_hook] == ["warn", "ok", "ok"]


@pytest.mark.parametrize(
    ("values", "place", "expected"),
    [
        ({}, "laptop", (True, True)),
        ({"notify": HOOK}, "laptop", (False, True)),
        ({"notify": {"plugins": ["absent"]}, "keepAwake": False}, "laptop", (True, False)),
        ({}, "container", (True, False)),
        ({}, "CI", (False, False)),
    ],
)
def test_leaving_warns_only_of_what_matters(values, place, expected, tmp_path, monkeypatch, capsys):
    (tmp_path / place).touch()
    monkeypatch.setenv("CI", "1" if place == "CI" else "")
    warn_before_leaving(settings(tmp_path, **values))
    said = capsys.readouterr().err
    assert ("No channel reaches you" in said, "cannot keep this machine awake" in said) == expected


@pytest.mark.parametrize("allowed", ["sleep:idle", "idle", None])
def test_without_a_session_logind_keeps_the_machine_awake(allowed, bus, tmp_path, monkeypatch):
    address = os.environ["DBUS_SESSION_BUS_ADDRESS"]
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS")
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
    watched, lock = os.pipe()

    def logind(connection):
        for _ in range(1 if allowed == "sleep:idle" else 2):
            while (call := connection.receive(timeout=60)).header.message_type is not CALL:
                pass
            is_allowed = (call.body[0], call.body[3]) == (allowed, "block")
            refusal = new_error(call, "org.freedesktop.DBus.Error.AccessDenied")
            connection.send(new_method_return(call, "h", (lock,)) if is_allowed else refusal)
        os.close(lock)

    with (
        open_dbus_connection(address, enable_fds=True) as connection,
        os.fdopen(watched, "rb") as held,
    ):
        connection.send_and_get_reply(message_bus.RequestName("org.freedesktop.login1"))
        (server := threading.Thread(target=logind, args=(connection,), daemon=True)).start()
        if allowed is None:
            assert [found[0] for found in doctor._sleep(settings(tmp_path))] == ["warn"]
            return
        with sleep.start_keeping_awake() as helper:
            assert helper.stdout.readline().startswith(b"logind")
            server.join()
            assert select.select([held], [], [], 0)[0] == []
        assert held.read() == b""
