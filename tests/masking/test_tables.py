import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.masking.masker import MASK, Masker
from tests.masking.tables import read_table

SECRETS, ORDINARY = read_table("secrets"), read_table("ordinary")


def as_it_is(mask, text):
    return mask(text)


def in_a_rollout(mask, text):
    """A handoff masks the rollout's raw lines, and they must still parse."""
    record = json.loads(mask(json.dumps({"output": f"$ cat\n{text}\n$", "code": "0"})))
    return record["output"].removeprefix("$ cat\n").removesuffix("\n$")


@pytest.mark.parametrize("masked", [as_it_is, in_a_rollout])
def test_each_secret_goes_and_each_ordinary_line_stays(masked):
    mask = Masker()
    assert min(len(SECRETS), len(ORDINARY)) >= 100
    assert [line.text for line in SECRETS if line.leaks_in(masked(mask, line.text))] == []
    assert [line.text for line in ORDINARY if masked(mask, line.text) != line.text] == []


def test_the_measure_sees_a_whole_secret_and_a_part_of_one():
    for line in SECRETS:
        assert line.leaks_in(line.text) and not line.leaks_in(MASK.join(line.around))
        assert line.leaks_in(line.secrets[0][-5:].join(line.around))


@pytest.mark.parametrize(
    "form",
    [
        "postgres://app:{}@db.example.com/app?user=a@b.c",
        "Server=db;Password={};Encrypt=true",
        "mysql -uroot -p{} shop",
        "connect(password='{}', port=5432)",
        "GET /a?token={}&page=2",
    ],
)
def test_nothing_but_the_secret_goes(form):
    assert Masker()(form.format("fake/Pa+55")) == form.format(MASK)


def test_a_second_session_cookie_goes_with_the_first():
    header = f"Cookie: theme=dark; sid={'fake1' * 4}; lang=nb; session={'fake2' * 4}"
    assert Masker()(header) == f"Cookie: theme=dark; sid={MASK}"


@given(st.lists(st.sampled_from(SECRETS + ORDINARY), max_size=6), st.sampled_from("\n "))
def test_masked_text_has_nothing_left_to_mask(lines, between):
    """`hi-codex handoff check` finds secrets by masking a document again."""
    mask = Masker()
    masked = mask(between.join(line.text for line in lines))
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "name",
    [
        *("DB_PASSWORD_PROD", "MY_API_KEY_2", "DB_PASS", "SECRET_KEY_BASE", "PGPASSWORD"),
        *("MAPS_KEY", "FB_PAGE_TOKEN", "TEAMS_WEBHOOK_URL", "GH_PAT", "PROXY_AUTH"),
    ],
)
def test_the_value_of_a_secret_variable_is_masked_wherever_it_is(monkeypatch, name):
    monkeypatch.setenv(name, "fake-value-7")
    assert Masker()("got xfake-value-7x") == f"got x{MASK}x"


def test_the_password_in_a_variables_url_is_masked_and_the_rest_is_not(monkeypatch):
    monkeypatch.setenv("DATABASE_DSN", "postgres://app:fake%2Fpass7@db/app")
    monkeypatch.setenv("REPLICA_DSN", "postgres://db/app")
    monkeypatch.setenv("MYSQL_DSN", "app:fake-pass8@tcp(db:3306)/app")
    masked = Masker()("fake/pass7 or fake-pass8 for postgres://db/app")
    assert masked == f"{MASK} or {MASK} for postgres://db/app"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "tenant42-orders"),
        ("STORAGE_KEY", "user_settings"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("DB_PASSWORD", "password"),
        ("GRAFANA_ADMIN_PASSWORD", "grafana_admin"),
        ("DB_PASSWORD_FILE", "/run/secrets/db7"),
        ("TOKEN_URL", "https://example.com/oauth2"),
    ],
)
def test_the_value_of_another_variable_is_left(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert Masker()(f"using {value} now") == f"using {value} now"


@pytest.mark.parametrize("word", ["postgres", "cockroach", "shop_test"])
def test_a_password_that_is_a_word_damages_no_name_path_or_url(monkeypatch, word):
    monkeypatch.setenv("POSTGRES_PASSWORD", word)
    text = f"cannot import app.{word}_client from src/{word}.py for {word}://db/{word}"
    assert Masker()(text) == text


def test_a_password_that_is_a_word_is_masked_where_it_stands_alone(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "fakefish")
    text = r"$ echo $DB_PASSWORD\n{0}\n '{0}' app:{0} and {0}."
    assert Masker()(text.format("fakefish")) == text.format(MASK)
