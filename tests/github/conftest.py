import os

import pytest

from hi_codex.github.client import GitHub
from tests.rig.github import GitHubStandIn
from tests.run.test_what_lands import project  # noqa: F401 (a fixture)
from tests.workspace import support
from tests.workspace.conftest import folder, work  # noqa: F401 (fixtures)


@pytest.fixture
def server(folder, work, monkeypatch):  # noqa: F811
    """The stand-in, as the remote `origin` of `work`, for a test in this process."""
    for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    with GitHubStandIn(folder, folder / "home") as stand_in:
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        support.sh(
            work, f"git remote add origin {stand_in.add_repository()}; git push -q origin main"
        )
        yield stand_in


@pytest.fixture
def github(server, work):  # noqa: F811
    return GitHub(work)
