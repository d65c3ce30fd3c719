"""The released commit, installed where a test can upgrade it to today's code.

The tests in this folder use only the command line, the public API and files.
"""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASE = "868d12f"


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    command = ["git", "-C", ROOT, "archive", RELEASE, "supervisor", "notifiers"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks commit {RELEASE}, so test_samples.py stands in")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture
def released(staged, released_source):
    """As `staged`, with the release installed. `stage.upgrade()` replaces it at the same path."""

    def make(script, *settings, **options):
        stage = staged(script, *settings, **options)
        installed = stage.root / "installed"
        stage.env["PYTHONPATH"] = f"{installed}/supervisor:{installed}/notifiers"

        def install(source):
            (stage.root / "next").symlink_to(source)
            (stage.root / "next").replace(installed)
            found = stage.run("python", "-c", "import hi_codex; print(hi_codex.__file__)").stdout
            assert Path(found.strip()).resolve().is_relative_to(source.resolve())

        install(released_source)
        stage.upgrade = lambda: install(ROOT)
        return stage

    return make
