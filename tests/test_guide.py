"""The commands of the README's night and of the guide are read from the pages and run on Codex."""

import pytest

from tests import night
from tests.rig.stage import Stage, said


@pytest.mark.real_codex
@pytest.mark.parametrize("page", night.SCRIPTS, ids=lambda page: page.name)
def test_a_reader_lands_a_change_and_sees_what_the_page_shows(page):
    with Stage(night.SCRIPTS[page], sandbox="") as stage:
        seen = night.Reader(stage).follow(page)

        assert said(stage.turns[-1]) == ["Add partial refunds", "Reject it"]
        assert "amount > charge" in stage.run("git", "show", "main:refunds.py").stdout
        assert stage.run("git", "status", "--porcelain").stdout == ""
    shown = page.read_text(encoding="utf-8")
    assert night.steady(seen) == night.steady(shown), "Run `python -m tests.night`."
