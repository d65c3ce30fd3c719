import errno
import itertools
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hi_codex import paths
from hi_codex.edits.changes import Block, JsonEntry, OwnFile
from hi_codex.errors import HiCodexError
from hi_codex.integrate import installer
from hi_codex.integrate.auto_summary.last import last_summary
from hi_codex.integrate.auto_summary.setup import changes_for
from hi_codex.integrate.auto_summary.shells import SHELLS
from hi_codex.integrate.auto_summary.triggers import FEATURE
from hi_codex.integrate.codex_hook import CodexHook, codex_hooks, hook_command
from hi_codex.integrate.features import Feature, installs_folder
from tests.integrate.support import group, install, keep, snapshot, uninstall

SAMPLES = Path(__file__).parents[1] / "samples/format-1"
OTHER = Feature("other", handler="", events=("UserPromptSubmit", "PreCompact"), command="")


@pytest.fixture
def home(scratch_home):
    (scratch_home / ".codex").mkdir()
    return scratch_home


def bash():
    return changes_for([SHELLS["bash"]])


def other_changes(home):
    return [
        OwnFile(str(home / ".agents/skills/other/SKILL.md"), "the skill", "# A skill\n"),
        *codex_hooks(OTHER),
        JsonEntry(str(home / "settings.json"), ("enabledPlugins", "other@hi-codex"), True),
        Block(str(home / ".bashrc"), "other", "one\ntwo", comment="<!-- {} -->"),
    ]


@st.composite
def json_file(draw, documents):
    text = json.dumps(
        draw(documents),
        indent=draw(st.sampled_from([None, 0, 2, 4, "\t"])),
        separators=draw(st.sampled_from([(",", ":"), (", ", ": "), (" ,", " : ")])),
        ensure_ascii=draw(st.booleans()),
    )
    text += draw(st.sampled_from(["", "\n", "\n\n"]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))).encode()


def maybe(files):
    return st.none() | st.sampled_from([b"", b"\n"]) | files


WORDS = st.text('a"\\{}[],: 好', max_size=6)
EVENTS = st.dictionaries(
    st.sampled_from(["PreCompact", "SessionEnd", "UserPromptSubmit", "Stop"]),
    st.lists(WORDS.map(group) | st.just({"hooks": []}), max_size=3),
)
HOOKS = st.fixed_dictionaries({}, optional={"description": WORDS, "hooks": EVENTS})
PLUGINS = st.fixed_dictionaries({}, optional={"enabledPlugins": st.dictionaries(WORDS, WORDS)})
RC_PIECES = [b"\n", b"\r\n", b"\r", b"export A=1", b"\\", b" ", b"\xff", b"\xef\xbb\xbf", b"# >>>"]


@settings(max_examples=120, suppress_health_check=list(HealthCheck))
@given(
    rc=maybe(st.lists(st.sampled_from(RC_PIECES), max_size=8).map(b"".join)),
    hooks=maybe(json_file(HOOKS)),
    plugins=maybe(json_file(PLUGINS)),
    steps=st.lists(st.tuples(st.sampled_from([FEATURE, OTHER]), st.booleans()), max_size=5),
    last=st.permutations([FEATURE, OTHER]),
)
def test_any_installs_in_any_order_are_undone_byte_for_byte(home, rc, hooks, plugins, steps, last):
    shutil.rmtree(home)
    (home / ".codex").mkdir(parents=True)
    for name, data in {".bashrc": rc, ".codex/hooks.json": hooks, "settings.json": plugins}.items():
        if data is not None:
            (home / name).write_bytes(data)
    before = snapshot(home)
    theirs = json.loads((hooks or b"").strip() or b"{}").get("hooks", {})
    changes = {FEATURE: bash(), OTHER: other_changes(home)}

    for feature, turn_on in [(last[1], True), *steps, *((each, False) for each in last)]:
        if turn_on:
            install(feature, changes[feature])
        else:
            uninstall(feature)
        assert feature.enabled == turn_on
        for enabled in (each for each in changes if each.enabled):
            assert installer.InstallPlan.to_enable({enabled: changes[enabled]}, keep).is_empty
            now = json.loads((home / ".codex/hooks.json").read_bytes())["hooks"]
            assert all(now[event][: len(groups)] == groups for event, groups in theirs.items())

    assert snapshot(home) == before


def test_links_mode_and_line_ends_are_kept(home):
    (dotfiles := home / "dotfiles").mkdir()
    (target := dotfiles / "bashrc").write_bytes(b"export A=\xe9\r\n")
    target.chmod(0o664)
    (home / ".bashrc").symlink_to("dotfiles/bashrc")
    (dotfiles / "hooks.json").write_text("{}")
    (home / ".codex/hooks.json").hardlink_to(dotfiles / "hooks.json")
    before = snapshot(home)

    install(FEATURE, bash())

    assert (home / ".bashrc").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o664
    assert target.read_bytes().startswith(b"export A=\xe9\r\n# >>> hi-codex auto-summary v1")
    assert target.read_bytes().count(b"\n") == target.read_bytes().count(b"\r\n")
    assert "SessionEnd" in (dotfiles / "hooks.json").read_text()
    generated = [path for path in Path(installs_folder()).rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o777 for path in generated} == {0o600}
    uninstall(FEATURE)
    assert snapshot(home) == before


def test_what_the_user_wrote_since_survives_the_uninstall(home):
    install(FEATURE, bash())
    rc = home / ".bashrc"
    rc.write_text(f"first\n\n{rc.read_text()}last\n")
    uninstall(FEATURE)
    assert rc.read_text() == "first\nlast\n"


@pytest.mark.parametrize("text", ['{"hooks": {"Stop": []}}', '{"hooks": {"PreCompact": []}}', "{}"])
def test_entries_in_a_one_line_file_are_indented_alike(home, text):
    (hooks := home / ".codex/hooks.json").write_text(text)
    install(FEATURE, codex_hooks(FEATURE))
    install(OTHER, codex_hooks(OTHER))
    lines = [line for line in hooks.read_text().splitlines() if '"type"' in line]
    assert [line.index('"') for line in lines] == [12] * 3


def test_the_five_latest_backups_are_kept(home):
    for number in range(7):
        (home / ".bashrc").write_text(f"edition {number}\n")
        install(FEATURE, bash())
    backups = sorted(Path(FEATURE.folder, "backups").glob("bashrc-*/*"))
    assert [file.read_text() for file in backups] == [f"edition {n}\n" for n in range(2, 7)]


def test_an_old_block_is_replaced_where_it_stands(home):
    rc = home / ".bashrc"
    install(FEATURE, [Block(str(rc), FEATURE.name, "old line", version=0)])
    rc.write_text(f"above\n{rc.read_text()}below\n")
    install(FEATURE, bash())
    above, opening, line, _, below = rc.read_text().splitlines()
    assert (above, below) == ("above", "below")
    assert " v1 " in opening
    assert "codex.sh" in line


def test_a_file_of_the_users_under_our_name_is_kept(home):
    skill = Path((changes := other_changes(home))[0].path)
    skill.parent.mkdir(parents=True)
    skill.write_text("mine")
    install(OTHER, changes)
    assert skill.read_text() == "mine"
    uninstall(OTHER)
    assert skill.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".codex/hooks.json", b'{"hooks": {', "not valid JSON"),
        (".codex/hooks.json", b'{"hooks": {},}', "line 1 column 1[34]"),
        (".codex/hooks.json", b'// mine\n{"hooks": {}}', "not valid JSON"),
        (".codex/hooks.json", b"\xef\xbb\xbf{}", "byte order mark"),
        (".codex/hooks.json", b"[]", "must hold an object"),
        (".codex/hooks.json", b'{"hooks": null}', "must hold an object"),
        (".codex/hooks.json", b'{"hooks": {"SessionEnd": {}}}', "must hold a list"),
        (".codex/hooks.json", b'{"hooks": {"SessionEnd": ["x"]}}', "must list groups"),
        (".codex/hooks.json", b'{"hooks": {}, "hooks": {}}', "same key twice"),
        (".codex/hooks.json", b"[" * 100_000, "not valid JSON"),
        (".bashrc", "alias a=b".encode("utf-16"), "UTF-16"),
        (".bashrc", b"#" * (2**20 + 1), "over 1 MB"),
        (".bashrc", b"a\n# >>> hi-codex auto-summary v1 0 >>>\nmine\n", r"one pair \(line 2\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_edited_is_refused_before_any_write(home, name, content, cause):
    (home / name).write_bytes(content)
    before = snapshot(home)
    with pytest.raises(HiCodexError, match=cause):
        install(FEATURE, bash())
    assert snapshot(home) == before
    assert not Path(installs_folder()).exists()


def test_a_file_that_changed_while_the_question_was_open_is_not_overwritten(home):
    plan = installer.InstallPlan.to_enable({FEATURE: bash()}, keep)
    (home / ".bashrc").write_text("new\n")
    with pytest.raises(HiCodexError, match="changed after the plan"):
        plan.apply()
    assert (home / ".bashrc").read_text() == "new\n"


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_install_cut_short_at_any_write_is_safe_and_can_be_undone(home, monkeypatch, fault):
    (home / ".bashrc").write_text("export A=1")
    before, rename = snapshot(home), Path.replace
    for allowed in itertools.count():
        writes = itertools.count()

        def replace(self, target, writes=writes, allowed=allowed):
            if next(writes) == allowed:
                raise fault
            return rename(self, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace)
            try:
                install(FEATURE, bash())
                break
            except type(fault):
                pass
        assert not FEATURE.enabled
        if (home / ".bashrc").read_text() != "export A=1":
            assert not any(map(installer.fault_of, bash()))
        uninstall(FEATURE)
        assert snapshot(home) == before
    assert allowed == 6  # state, wrapper, hooks, a backup, the rc file, the switch


def test_our_hook_stays_while_the_users_own_follows_it_in_its_group(home):
    install(FEATURE, bash())
    document = json.loads((file := home / ".codex/hooks.json").read_text())
    document["hooks"]["PreCompact"][0]["hooks"] += group("mine")["hooks"]
    file.write_text(json.dumps(document))
    uninstall(FEATURE)
    assert json.loads(file.read_text()) == {
        "hooks": {"PreCompact": document["hooks"]["PreCompact"]}
    }


def test_a_hook_of_a_moved_hi_codex_is_mended_in_place(home):
    file = home / ".codex/hooks.json"
    install(FEATURE, [CodexHook(str(file), "PreCompact", "/old/python -P -m hi_codex hook")])
    install(FEATURE, bash())
    assert json.loads(file.read_text())["hooks"]["PreCompact"] == [group(hook_command())]


@pytest.mark.parametrize("state_home", [None, "/somewhere/else"])
def test_the_hooks_own_way_to_the_state_folder_agrees(monkeypatch, state_home):
    if state_home:
        monkeypatch.setenv("XDG_STATE_HOME", state_home)
    assert Path(installs_folder()) == paths.state_dir() / "integrate"


def test_stored_samples_open_whole():
    Path(FEATURE.folder).mkdir(parents=True)
    shutil.copy(SAMPLES / "install-state.json", installer.state_file())
    shutil.copy(SAMPLES / "last-summary.json", FEATURE.folder)
    assert installer.read_state() == installer.InstallState(
        changes={
            "auto-summary": [
                OwnFile("/home/u/codex.sh", "the `codex` function", "function codex { :; }\n"),
                CodexHook("/home/u/.codex/hooks.json", "PreCompact", "python -P -m hi_codex hook"),
                JsonEntry("/home/u/settings.json", ("enabledPlugins", "a@b"), True),
                Block("/home/u/.bashrc", "auto-summary", ". /home/u/codex.sh", 1, "# {}"),
            ]
        },
        marks={"/home/u/.codex/hooks.json": {"file", "container /", "container /hooks"}},
    )
    last = last_summary()
    assert (last.time, last.trigger, last.title) == (1798217352.5, "SessionEnd", "Mend the parser")
    assert last.session_id == "01a2ae1b-3994-7e82-b8ff-29aa178c4f2e"


def test_a_newer_state_is_refused_and_left_alone(home):
    installer.state_file().parent.mkdir(parents=True)
    installer.state_file().write_text('{"format": 2}')
    with pytest.raises(HiCodexError, match="format 2"):
        install(FEATURE, bash())
    assert installer.state_file().read_text() == '{"format": 2}'
