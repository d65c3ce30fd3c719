import json
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.masking.masker import MASK, Masker
from hi_codex.recap.transcript import excerpt

BODY = "Zq7" * 14
PREFIXES = [
    *("sk-", "sk-proj-", "sk-ant-api03-", "sk-or-v1-", "sk_live_", "whsec_", "ghp_", "ghs_"),
    *("github_pat_", "glpat-", "xoxb-", "xapp-1-", "AIza", "ya29.", "npm_", "pypi-Ag", "hf_"),
    *("Bearer ", "https://hooks.slack.com/services/T0/B0/", "https://host/blob?a=1&sig="),
]
NAMED = [
    "export DB_PASSWORD={}",
    "password: {}",
    "MAPS_KEY={}",
    '{{"api_key": "{}"}}',
    '{{\\"accessToken\\":\\"{}\\"}}',
    "client_secret = '{}'",
    "aws_secret_access_key = {}",
    "X-Api-Key: {}",
    "deploy --auth-token {} --quiet",
    "https://host/path?token={}&page=2",
    "postgres://admin:{}@db/main",
    "curl -u admin:{} host",
    "Authorization: Basic {}",
]
ORDINARY = [
    "token = lexer.next_token()",
    "token = sha256_digest(data)",
    "self.api_key = settings.oauth2_key",
    "def login(password: str, token: str | None = None):",
    'secret = os.environ["APP_SECRET"]',
    'password = "${DB_PASSWORD}"; export API_KEY=$OTHER_KEY',
    "connect(password=password, token=access_token)",
    '{"input_tokens": 1234567890, "token": "identifier"}',
    "git checkout task-0123456789abcdef01234567 && pip install sk-learn-extras-for-everyone",
    "commit 7885e9242886c1a649d3cadc9e0fed994e14e53c",
    "/home/u/.codex/rollout-2026-12-25T16-38-41-01a2ae11-a348-78f2-9f9d-048030ac16da.jsonl",
    "http://localhost:8080/@scope/name and git@host:owner/repo.git and ssh://git@host:22/x",
    "Send the bearer token in the Authorization header. 3 passed, 密码 is asked for.",
]


def pem(edge):
    return f"-----{edge} RSA PRIVATE " + "KEY-----"


@pytest.mark.parametrize("template", [*(prefix + "{}" for prefix in PREFIXES), *NAMED])
def test_a_secret_is_masked_by_its_shape_or_its_name(template):
    masked = Masker()(f"before {template.format(BODY)} after")
    assert "Zq7" not in masked
    assert masked.startswith("before ") and masked.endswith(" after") and MASK in masked


def test_secrets_of_other_forms_are_masked():
    mask, lines = Masker(), "\n".join([BODY] * 5)
    assert mask("AKIA" + "Q7" * 8) == mask(f"eyJ{BODY}.eyJ{BODY}.{BODY}") == MASK
    assert mask('password = "correct horse"') == f'password = "{MASK}"'
    assert mask("password: tiger7") == f"password: {MASK}"
    assert mask("PGPASSWORD=swordfish psql") == f"PGPASSWORD={MASK} psql"
    assert mask(f"a\n{pem('BEGIN')}\n{lines}\n{pem('END')}\nb") == f"a\n{MASK}\nb"
    assert mask(f"{pem('BEGIN')}\n{lines}\n$ ls") == f"{MASK}\n$ ls"
    assert mask(f"$ tail id\n{lines}\n{pem('END')}") == f"$ tail id\n{MASK}"


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays_as_it_is(text):
    assert Masker()(text) == text


def test_exact_values_come_from_the_caller_and_the_environment(monkeypatch, tmp_path):
    given_value = 'unlock "sesame"/é'
    harmless = {"SSH_KEY": str(tmp_path), "GIT_CONFIG_KEY_0": "safe.directory", "A_TOKEN": "on"}
    for name, value in (harmless | {"DEPLOY_TOKEN": "plainwords"}).items():
        monkeypatch.setenv(name, value)
    mask = Masker([given_value, "unlock", ""])
    for text in ("plainwords", given_value, json.dumps(given_value)[1:-1], quote(given_value, "")):
        assert mask(text) == MASK
    assert [mask(value) for value in harmless.values()] == list(harmless.values())


bodies = st.text(string.ascii_letters + string.digits, min_size=40, max_size=80).map("Zq7".__add__)
templates = st.sampled_from([*(prefix + "{}" for prefix in PREFIXES), *NAMED])
edges = st.sampled_from([" ", "\n", '"', "'", "\\n", "(", "密", "\x1b[31m"])


@given(st.text(), edges, templates, bodies, edges, st.text())
def test_no_surrounding_text_hides_a_secret(before, left, template, body, right, after):
    mask = Masker()
    masked = mask(before + left + template.format(body) + right + after)
    assert body[:12] not in masked
    assert mask(masked) == masked


@given(st.text(min_size=8).filter(lambda text: text not in MASK), st.text(), st.text())
def test_a_known_value_never_survives(secret, before, after):
    assert secret not in Masker([secret])(before + secret + after)


@given(st.integers(0, 60), st.integers(1, 40), st.sampled_from([200, 200_000]))
def test_neither_a_cut_nor_a_colour_code_lets_part_of_a_secret_out(lead, coloured_at, padding):
    secret = "ghp_" + BODY
    shown = f"{secret[:coloured_at]}\x1b[1m{secret[coloured_at:]}"
    text = f"{'.' * lead} {shown} {'.' * padding} {shown} {'.' * lead}"
    cut = excerpt(text, 120, Masker())
    assert len(cut) <= 120 and "Zq7" not in cut


@pytest.mark.parametrize(
    "unit",
    ["sk-", "eyJ", "token=", "token=a", 'password="', "://a:", "--a-", pem("BEGIN"), "AAAA\n", " "],
)
def test_a_repetitive_text_is_got_through(unit):
    """With backtracking that is quadratic, this size would run into the suite's timeout."""
    hints = f"curl bearer authorization key secret token pass sig :// {pem('END')}\n"
    assert Masker()(hints + unit * (300_000 // len(unit)) + "\n\nthe end.").endswith("the end.")
