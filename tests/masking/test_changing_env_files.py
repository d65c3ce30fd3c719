import pytest

from hi_codex import channels
from hi_codex.config.load import load_settings
from hi_codex.config.trust import WorkSpan
from hi_codex.masking.masker import MASK

KEY = "fake7Qz2Lm9Xc4Vb8Nk3"
OTHER = "fake5Rt1Yh6Uj0Pw7Ds2"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(channels, "_RECHECK_SECONDS", 0)
    (tmp_path / "shop/api").mkdir(parents=True)
    return tmp_path / "shop"


def test_a_new_file_is_read_and_the_agents_words_are_not_taken(project):
    mask = channels.masker(load_settings(project))
    assert mask(f"{KEY} failing") == f"{KEY} failing"
    WorkSpan(project)
    (project / ".env").write_text(f"ACME={KEY}\nDB_PASSWORD=regression\n")
    assert mask(f"{KEY} regression") == f"{MASK} regression"


def test_a_rewritten_file_is_read_and_its_former_value_stays_known(project):
    (file := project / "api/deploy.env").write_text(f"ACME={KEY}\n")
    mask = channels.masker(load_settings(project))
    file.write_text(f"ACME_NEW={OTHER}\n")
    assert mask(f"{KEY} {OTHER}") == f"{MASK} {MASK}"
    file.unlink()
    assert mask(f"{KEY} {OTHER}") == f"{MASK} {MASK}"


def test_the_files_are_not_looked_at_between_checks(project, monkeypatch):
    monkeypatch.setattr(channels, "_RECHECK_SECONDS", 3600)
    mask = channels.masker(load_settings(project))
    (project / ".env").write_text(f"ACME={KEY}\n")
    assert mask(KEY) == KEY
