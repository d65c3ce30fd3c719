import contextlib
import os
import shutil
import signal
import sys
import sysconfig
import tempfile

import pytest
from hypothesis import settings

from hi_codex.process import programs
from tests.rig import needs
from tests.rig.desktop import bus, dunst  # noqa: F401 (fixtures)
from tests.rig.github import connect  # noqa: F401 (a fixture)
from tests.rig.stage import Stage, find_codex
from tests.slow import is_longest, is_slow

# Otherwise, where PYTHONDONTWRITEBYTECODE is set, each worker of each run compiles every test.
sys.dont_write_bytecode = False

# hi-codex distrusts the temporary folders, since the agent can write them. The tests therefore keep
# the agent's files in /tmp and trusted ones in /var/tmp, whatever these variables name.
for variable in ("TMPDIR", "TEMP", "TMP"):
    os.environ.pop(variable, None)
tempfile.tempdir = None  # pytest has already looked it up

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

QUICK_RETRIES = {"retries": 3, "minTimeoutMs": 20, "maxTimeoutMs": 80}
VERSIONS = {"oldest": needs.old_codex, "pinned": find_codex, "latest": needs.latest_codex}


def pytest_collection_modifyitems(items):
    for item in items:
        if "staged" in item.fixturenames:
            item.add_marker("real_codex")
        if item.get_closest_marker("real_codex") and is_slow(item.nodeid):
            item.add_marker("slow")
    items.sort(key=lambda item: not is_longest(item.nodeid))  # or one would run alone at the end


@pytest.fixture(autouse=True, scope="session")
def children_hear_hang_ups():
    """Under `nohup`, children would inherit the ignored signal. A handler is not inherited."""
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test sees the settings, sessions or desktop of the person who runs it."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("CODEX_", "HI_CODEX_", "XDG_", "DBUS_", "TREE_HOLE_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CODEX_HOME", str(home / ".codex"))
    monkeypatch.setenv("CODEX_NOTIFY_DESKTOP", "false")
    return home


@pytest.fixture(autouse=True)
def no_earlier_workspaces(monkeypatch):
    monkeypatch.setattr(programs, "_declared", set())


@pytest.fixture(autouse=True)
def own_scripts_first(monkeypatch):
    """`hi-codex` is the one under test, whether or not its environment was activated."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.fixture(scope="session")
def codex_databases():
    """The empty databases of Codex's first start, which most tests need not wait for."""
    with Stage([]) as stage:
        assert stage.run("codex", "app-server", seconds=90).code == 0
        yield list(stage.codex_home.glob("*.sqlite*"))


@pytest.fixture
def staged(request, codex_databases):
    """`staged(script)` is a scratch repository where real Codex meets a scripted model."""
    with contextlib.ExitStack() as stack:

        def make(script, settings=None, **options):
            stage = stack.enter_context(Stage(script, **options))
            stage.configure(**{"retry": QUICK_RETRIES, **(settings or {})})
            if options.get("codex") in (None, find_codex()):
                for database in codex_databases:
                    shutil.copy(database, stage.codex_home)
            # Codex asks this script for the name of the system, which slows each start.
            (stage.root / "bin/lsb_release").symlink_to(shutil.which("false"))
            if not request.node.get_closest_marker("no_webhook"):
                stage.use_webhook()
            return stage

        yield make


@pytest.fixture
def inside(staged, monkeypatch):
    """As `staged`, with this process on the stage too."""

    def make(script=({"say": "done"},), **options):
        stage = staged(script, **options)
        monkeypatch.delenv("PYTHONPATH", raising=False)
        for name, value in stage.env.items():
            monkeypatch.setenv(name, value)
        return stage

    return make


@pytest.fixture(params=VERSIONS)
def codex(request):
    return VERSIONS[request.param]()


@pytest.fixture
def anyio_backend():
    return "asyncio"
