"""Draws docs/dashboard.png from a real run: `python -m tests.control.picture`."""

import base64
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.control.conftest import OFFLINE
from tests.control.support import PHONE, Server
from tests.rig import needs
from tests.rig.stage import Stage

CHECK = "python3 -B -m unittest"
SOURCE = """import re


def slugify(title):
    return re.sub(" ", "-", title.lower())
"""
MENDED = '''import re
import unicodedata


def slugify(title):
    """Lower-case ASCII words, joined by dashes."""
    text = unicodedata.normalize("NFKD", title)
    text = text.encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\\w+", text.lower()))
'''
TESTS = """import unittest

from slug import slugify


class Slugs(unittest.TestCase):
    def test_accents(self):
        assert slugify("Déjà vu!") == "deja-vu"

    def test_cyrillic(self):
        assert slugify("Привет") == "privet"
"""
WINDOW = {"used-percent": "38", "window-minutes": "300", "reset-at": str(int(time.time()) + 7200)}
SCRIPT = [
    {"run": "cat slug.py test_slug.py", "tokens": 30_000},
    {"run": CHECK, "tokens": 70_000},
    {"drop": True},
    {"run": f"cat > slug.py <<'END'\n{MENDED}END", "tokens": 110_000},
    {
        "run": "sed -i '/test_cyrillic/i\\    @unittest.skip(\"later\")' test_slug.py",
        "tokens": 150_000,
    },
    {"run": CHECK, "tokens": 160_000},
    {
        "say": "`slugify` now drops accents and punctuation. I skipped the test for Cyrillic.",
        "tokens": 165_000,
        "headers": {f"x-codex-primary-{name}": value for name, value in WINDOW.items()},
    },
]
SIDE_BY_SIDE = """
<body style="margin: 20px; display: flex; gap: 20px; background: #d9dde5">
<img style="border-radius: 10px" src="data:image/png;base64,{}">
<img style="border-radius: 24px" src="data:image/png;base64,{}">
"""


def draw(target):
    with Stage(SCRIPT) as stage, Server(stage) as server, sync_playwright() as playwright:
        stage.workspace = stage.workspace.rename(stage.root / "slugify")
        (stage.workspace / "slug.py").write_text(SOURCE)
        (stage.workspace / "test_slug.py").write_text(TESTS)
        stage.configure(summary={"mode": "facts"})
        stage.run("sh", "-c", "git add . && git commit -qm 'Add slugify'")
        stage.hi("--worktree", "--until", CHECK, "Make slugify handle accents and punctuation")
        run = f"/runs/{stage.record()['id']}"
        options = {"executable_path": needs.program("chromium"), "args": OFFLINE, "env": stage.env}
        with playwright.chromium.launch(**options) as browser:
            pictures = []
            for path, width, scheme in [(run, 1040, "light"), (f"{run}/diff", 390, "dark")]:
                page = browser.new_page(viewport=PHONE | {"width": width}, color_scheme=scheme)
                server.open(page, path)
                pictures.append(base64.b64encode(page.screenshot()).decode())
            page.set_viewport_size({"width": 1490, "height": PHONE["height"] + 40})
            page.goto("about:blank")
            page.set_content(SIDE_BY_SIDE.format(*pictures))
            page.screenshot(path=target)


if __name__ == "__main__":
    draw(Path(__file__).parents[2] / "docs/dashboard.png")
