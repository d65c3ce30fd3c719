import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hi_codex.config import units
from hi_codex.config.load import KEYS, PROJECT_FILES, load_settings, user_file
from hi_codex.errors import HiCodexError

URL = "https://hooks.example.invalid/"


def refusal(project, **options):
    with pytest.raises(HiCodexError) as raised:
        load_settings(project, **options)
    return str(raised.value)


def test_later_sources_win_key_by_key(project, write, monkeypatch):
    write({"codexHistory": {"events": 1, "turns": 1}, "retry": {"factor": 3}}, user_file())
    monkeypatch.setenv("CODEX_AGENT_HISTORY_EVENTS", "2")
    monkeypatch.setenv("CODEX_AGENT_HISTORY_TURNS", " 2 ")
    file = write({"codexHistory": {"turns": 3}, "retry": {"retries": 3}, "stallTimeoutMs": 3})
    loaded = load_settings(project, flags={"stallTimeoutMs": 4})
    assert {name: (loaded.value(KEYS[name]), at) for name, at in loaded.sources.items()} == {
        "retry.factor": (3, str(user_file())),
        "codexHistory.events": (2, "$CODEX_AGENT_HISTORY_EVENTS"),
        "codexHistory.turns": (3, str(file)),
        "retry.retries": (3, str(file)),
        "stallTimeoutMs": (4, "options"),
    }
    assert loaded.warnings == [
        f'{file}: "codexHistory.turns" overrides a different value in $CODEX_AGENT_HISTORY_TURNS.'
    ]


def test_only_the_first_project_file_or_the_named_one_is_read(project, write):
    files = [write({"retry": {"retries": n}}, name) for n, name in enumerate(PROJECT_FILES)]
    assert load_settings(project, file=files[2]).config.retry.retries == 2
    for n, file in enumerate(files):
        assert load_settings(project).config.retry.retries == n
        file.unlink()


CLEAN = '{\n"codexArgs": ["a // b", "/* 字 */", "it\'s [[["],\n"retry": {"minTimeoutMs": 7}\n}\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("7}", "7,},").replace('["]', '[",]'),
        "// don't {\n" + CLEAN.replace("7", '/* "a\n" */ 7 // 注释\n') + "// end",
        CLEAN.replace('"retry"', "retry").replace('"a // b"', "'a // b'"),
        CLEAN.replace('"retry": {"minTimeoutMs": 7}', '"retry.minTimeoutMs": 7'),
        CLEAN.replace("minTimeoutMs", "min_timeout_ms").replace("{\n", '{"$schema": "x",'),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(project, write, text):
    write(text)
    loaded = load_settings(project)
    assert loaded.config.codex_args == ("a // b", "/* 字 */", "it's [[[")
    assert (loaded.config.retry.min_timeout_ms, loaded.warnings) == (7, [])


@pytest.mark.parametrize("spelling", ["1.0", "1e0", '"1"', '"1.0"', '" 1 "'])
def test_every_number_may_have_a_decimal_point_or_quotes(project, write, spelling):
    def read(number):
        members = (f'"{name}": {number}' for name in numeric)
        loaded = load_settings(project, file=write(f"{{{','.join(members)}}}"))
        return [repr(loaded.value(KEYS[name])) for name in numeric]

    numeric = [name for name, key in KEYS.items() if type(key.default) in (int, float)]
    numeric += ["budget.maxTurns", "budget.maxTokens"]
    assert read(spelling) == read("1")


def test_digits_in_quotes_are_a_number_only_where_a_number_is_expected(project, write):
    write({"silenceTimeoutMs": "90000", "mirunsDir": "2026", "handoff": {"warnRatio": "0.125"}})
    config = load_settings(project, flags={"budget.maxWait": "0"}).config
    assert (config.silence_timeout_ms, config.handoff.warn_ratio) == (90_000, 0.125)
    assert (config.miruns_dir, config.budget.max_wait) == ("2026", "0")


@pytest.mark.parametrize("text", ["", " \n", "// later\n", '{"notify": {"webhookUrl": ""}}'])
def test_a_file_that_is_not_filled_in_gives_the_defaults(project, write, text):
    defaults = load_settings(project).config
    write(text)
    assert load_settings(project).config == defaults


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"retry": {"retries": 1.5}}, '"retry.retries" must be a whole number, at least 0'),
        ({"codexHistory": {"turns": "1.5"}}, 'not "1.5". Write a plain number, such as 10,'),
        ({"silenceTimeoutMs": "90.000"}, "Write a plain number, such as 90000,"),
        ({"silenceTimeoutMs": "90,000"}, "Write a plain number, such as 90000,"),
        ('{"silenceTimeoutMs": 1e999}', "not Infinity"),
        ({"budget": {"maxTurns": "0"}}, "at least 1"),
        ({"keepAwake": "1"}, "must be true or false"),
        ({"retry": {"retries": True}}, "not true"),
        ({"silenceTimeoutMs": 0}, "at least 1"),
        ({"silenceTimeoutMs": 10**30}, "at most"),
        ('{"retry": {"factor": NaN}}', '"retry.factor" must be a number'),
        ({"summary": {"mode": "on"}}, "one of facts, model, off"),
        ({"codexArgs": "-m x"}, "a list, each item a string"),
        ({"codexBin": "\0"}, '"codexBin" must be'),
        ({"codexBin": "\ud83d"}, '"codexBin" must be'),
        ({"budget": {"maxTime": ""}}, "a duration such as 90s"),
        ({"budget": {"maxTime": 90}}, "a duration such as 90s"),
        ({"budget": {"maxTokens": "1.000"}}, "a count such as"),
        ({"budget": {"maxTokens": "0k"}}, "a count such as"),
        ({"notify": {"webhookUrl": URL + "\n"}}, "a URL that starts with"),
        ({"notify": False}, '"notify" must be an object'),
        ('{"keepAwake": true, "keepAwake": false}', '"keepAwake" is given twice'),
        ({"retry": {"retries": 1}, "retry.retries": 2}, '"retry.retries" is given twice'),
        ('/* a\nb */ {\n"keepAwake": true\n"until": "x"}', "line 4"),
        ('{"codexBin": "C:\\tools\\bin\\codex.exe"}', "\\\\"),
        ('{"mirunsDir": "D:\\Work\\Logs"}', "\\\\"),
        ("[]", "must hold one object"),
        ('{"keepAwake": true}'.encode("utf-16"), "Save it as UTF-8"),
        pytest.param("[" * 60_000, "nests deeper than 16", id="deep"),
        pytest.param("/* " * 20_000, "never closed", id="open comments"),
        pytest.param(" " * 70_000, "over 64 KB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(project, write, content, said):
    file = write(content)
    assert str(file) in (message := refusal(project))
    assert said in message


def test_a_bad_secret_is_not_quoted(project, write):
    write({"notify": {"slackWebhookUrl": "hooks.example.invalid/private"}})
    assert "private" not in refusal(project)


def test_what_is_not_a_readable_file_is_refused(project):
    assert "No such file" in refusal(project, file=project / "missing.json")
    assert "not a directory" in refusal(project / "missing")
    (file := project / "codex-agent.json").symlink_to("gone")
    assert "Cannot read" in refusal(project)
    file.unlink()
    os.mkfifo(file)
    assert "not a regular file" in refusal(project)


@pytest.mark.parametrize(
    ("content", "nearest"),
    [
        ({"silenceTimeout": 1}, "silenceTimeoutMs"),
        ({"notify": {"slackWebhookURL": URL}}, "notify.slackWebhookUrl"),
        ({"webhookUrl": URL}, "notify.webhookUrl"),
        ({"notfy": {"desktop": False}}, "notify"),
    ],
)
def test_an_unknown_key_is_a_warning_with_the_nearest(project, write, content, nearest):
    write(content)
    [warning] = load_settings(project).warnings
    assert warning.endswith(f'The nearest known one is "{nearest}".')


@pytest.mark.parametrize(
    ("text", "value"),
    [("0", False), ("FALSE", False), ("Off", False), ("no", False), ("1", True), ("", True)],
)
def test_a_switch_in_the_environment_takes_the_usual_words(project, monkeypatch, text, value):
    monkeypatch.setenv("CODEX_NOTIFY_DESKTOP", text)
    assert load_settings(project).config.notify.desktop is value


def test_a_bad_variable_is_refused_by_name(project, monkeypatch):
    monkeypatch.setenv("CODEX_AGENT_HISTORY_TURNS", "many")
    assert refusal(project).startswith('$CODEX_AGENT_HISTORY_TURNS: "codexHistory.turns" must be')


def test_a_secret_is_known_even_where_it_is_overridden(project, write, monkeypatch):
    write({"notify": {"webhookUrl": f"{URL}a", "apprise": ["ntfy://d"]}}, user_file())
    monkeypatch.setenv("CODEX_WEBHOOK_URL", f"{URL}b")
    write({"notify": {"webhookUrl": f"{URL}c"}})
    assert load_settings(project).secrets == {f"{URL}a", f"{URL}b", f"{URL}c", "ntfy://d"}


def test_records_are_placed_from_the_workspace(project, write, scratch_home):
    write({"workspaceRoot": "app"})
    assert load_settings(project).miruns == project / "app/miruns"
    write({"mirunsDir": "~/runs"})
    assert load_settings(project).miruns == scratch_home / "runs"


def test_durations_and_counts_are_read_as_people_write_them():
    assert [*map(units.seconds, ["0", "90s", "1h 30m", "1.5d"])] == [0, 90, 5400, 129_600]
    assert [*map(units.count, [7, "7", "500k", "1.5M"])] == [7, 7, 500_000, 1_500_000]


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
names = st.sampled_from([*KEYS, "notify", "retries", ""])
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v, max_size=2), max_leaves=4
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(names, values, max_size=2))
def test_any_document_loads_or_is_refused_by_name(project, write, document):
    file = write(json.dumps(document))
    try:
        assert load_settings(project).project_file == file
    except HiCodexError as error:
        assert str(file) in str(error)
