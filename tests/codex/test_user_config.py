import pytest

from hi_codex.codex.flags import parse_flags
from hi_codex.codex.user_config import would_be_read_only
from hi_codex.paths import codex_home

WRITE = 'sandbox_mode = "workspace-write"\n'


def trust(place, level="trusted"):
    return f'\n[projects."{place}"]\ntrust_level = "{level}"\n'


def test_the_forecast_agrees_with_codex(inside, codex):
    stage = inside(codex=codex, sandbox="")
    config, work = stage.codex_home / "config.toml", stage.workspace
    bare = config.read_text()
    (work / "below").mkdir()
    (work / ".codex").mkdir()
    (work / ".codex/config.toml").write_text(WRITE)  # which counts only once it is trusted
    (stage.codex_home / "p.config.toml").write_text(WRITE)
    stage.run("git", "worktree", "add", "../linked")
    is_old = "0.130" in stage.run("codex", "--version").stdout
    cases = [
        (bare, [], work),
        (bare + trust(work.parent), [], work),
        (bare + trust(work, "untrusted"), [], work / "below"),
        (bare + trust(work), [], work.parent / "linked"),
        (
            "\ufeff" + ('default_permissions = ":workspace"\n' + bare).replace("\n", "\r\n"),
            [],
            work,
        ),
        (bare + f"[profiles.p]\n{WRITE}" * is_old, ["-p", "p"], work),
    ]
    forecasts, facts = [], []
    for text, words, directory in cases:
        config.write_text(text)
        forecasts.append(would_be_read_only(parse_flags(words, work), directory))
        result = stage.run("codex", "exec", *words, "-C", str(directory), "hi", seconds=90)
        assert result.code == 0, result.stderr
        facts.append("sandbox: read-only" in result.stderr)
    assert forecasts == facts == [True, True, False, False, False, False]


@pytest.mark.parametrize("words", [["-s", "read-only"], ["-c", "sandbox_mode=read-only"]])
def test_read_only_by_choice_is_no_surprise(tmp_path, words):
    assert would_be_read_only([], tmp_path)
    assert not would_be_read_only(parse_flags(words, tmp_path), tmp_path)


@pytest.mark.parametrize("text", [b"not = [toml", b"projects = 3\nprofile = 4", b"\xff\xfe"])
def test_a_broken_configuration_is_left_for_codex_to_report(tmp_path, text):
    codex_home().mkdir()
    (codex_home() / "config.toml").write_bytes(text)
    assert would_be_read_only([], tmp_path)
