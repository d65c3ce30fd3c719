"""Installed outside the checkout, with its declared dependencies alone, nothing is missing."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.rig.stage import wait_for

ROOT = Path(__file__).parents[1]
USERS_ENVIRONMENT = dict(os.environ)  # pip needs the real one, for its index and its cache


def pip(*words):
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *map(str, words)]
    done = subprocess.run(command, env=USERS_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.timeout(600)
@pytest.mark.no_webhook
def test_an_install_runs_the_demo_the_dashboard_and_every_installer(staged, tmp_path):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}")
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip("--python", tmp_path / "venv/bin/python", "install", "--no-compile", wheel)
    stage = staged([{"say": "All done."}])
    stage.env["PATH"] = f"{tmp_path / 'venv/bin'}:{stage.env['PATH']}"
    assert str(tmp_path) in stage.run("python", "-c", "import hi_codex; print(hi_codex)").stdout

    demo = stage.hi("demo", seconds=180).stderr
    assert "Done and verified" in demo.partition("The audit found work left")[2], demo
    (stage.home / ".bashrc").touch()
    for words in (["auto-summary", "--shell", "bash"], ["handoff"], ["summarize"]):
        assert stage.hi(*words, "--enable", "--yes").code == 0
    assert len(list(stage.home.glob(".agents/skills/*/SKILL.md"))) == 2

    stage.hi("go")
    server = stage.start("hi-codex", "serve", "--port", "0")

    def sign_in_link():
        result = stage.finish(server, 0)
        return re.search(r"http://127\.0\.0\.1:\d+/\S+", result.stdout + result.stderr)

    assert wait_for(sign_in_link, 60)
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
        page = browser.get(sign_in_link()[0])
        assert stage.record()["id"] in page.text
        assert "prefers-color-scheme" in page.text and "EventSource" in page.text  # inlined assets
        assert "All done." in browser.get(page.url.join(f"/runs/{stage.record()['id']}")).text
