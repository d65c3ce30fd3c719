import json
import sys
from xml.etree import ElementTree

import pytest

from hi_codex_notifiers import Audience
from hi_codex_notifiers.channel import AbsentError, attempt
from hi_codex_notifiers.desktop import Desktop, absence
from tests.notifiers.support import notice
from tests.rig.desktop import shown_notices

pytestmark = pytest.mark.anyio
AWKWARD = '--help <b>x</b> & C:\\new\\table $(touch made) "q" 完成'


async def test_a_real_server_shows_text_as_text_and_keeps_a_sticky_notice(dunst, bus, monkeypatch):
    assert absence() is None
    await Desktop().send(notice(title="-t <i>\x1b\x00", message=AWKWARD))
    await Desktop().send(notice(type="summary.ready", title="Sum", message="## A\n- **b**"))
    with monkeypatch.context() as under_cron:
        under_cron.delenv("DBUS_SESSION_BUS_ADDRESS")
        under_cron.setenv("XDG_RUNTIME_DIR", str(bus))
        data = {"sticky": True, "command": "hi-codex retry"}
        await Desktop().send(notice(title="Stay", message="x" * 900, data=data))
    escaped = AWKWARD.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert shown_notices() == {
        "-t <i>": (escaped, 600_000_000),
        "Sum": ("A\n• b", 600_000_000),
        "Stay": ("x" * 499 + "…\n\nTo answer: hi-codex retry", 0),
    }


async def test_a_bus_without_a_server_is_not_a_success(bus):
    error = await attempt(Desktop(), notice())
    assert (type(error), str(error)) == (AbsentError, "no notification server is running")
    assert absence() == str(error)


@pytest.mark.parametrize("address", ["", "unix:path={}/gone", "nonsense"])
async def test_no_desktop_is_no_error(dispatch, reports, outbox, tmp_path, monkeypatch, address):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address.format(tmp_path))
    async with dispatch(Desktop()) as sender:
        sender.post(notice(), Audience.PEOPLE)
    assert reports == [] and absence()
    assert not outbox.exists()


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Records how the programs of macOS and Windows are called, which cannot be run here."""
    import hi_codex_notifiers.desktop_back_ends as back_ends

    call = tmp_path / "call.json"
    for name in ("osascript", "powershell"):
        (tmp_path / name).write_text(
            f"#!{sys.executable}\nimport json, os, sys\n"
            f"json.dump([sys.argv[1:], os.environ.get('HI_CODEX_TOAST')], open({str(call)!r}, 'w'))"
        )
        (tmp_path / name).chmod(0o700)
        monkeypatch.setattr(back_ends, name.upper(), str(tmp_path / name))

    def show(back_end, *, sticky=False):
        getattr(back_ends, back_end)(sticky=sticky, bus=None).show("'@ title", AWKWARD)
        return json.loads(call.read_text())

    return show


def test_on_windows_the_text_is_data_and_never_part_of_the_script(stand_in):
    arguments, toast = stand_in("Windows", sticky=True)
    assert "touch made" not in " ".join(arguments)
    parsed = ElementTree.fromstring(toast)
    assert [text.text for text in parsed.iter("text")] == ["'@ title", AWKWARD]
    assert parsed.get("scenario") == "reminder"


def test_on_macos_the_text_is_an_argument_and_never_part_of_the_script(stand_in):
    (_, script, *arguments), _ = stand_in("MacOS")
    assert "touch made" not in script
    assert arguments == ["hi-codex", "'@ title", AWKWARD]
