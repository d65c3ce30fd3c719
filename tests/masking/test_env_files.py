import os

import pytest

from hi_codex.channels import masker, sure_secrets
from hi_codex.config.load import load_settings
from hi_codex.config.trust import WorkSpan
from hi_codex.masking.masker import MASK
from hi_codex.paths import state_dir

KEY = "fake7Qz2Lm9Xc4Vb8Nk3"
OTHER = "fake5Rt1Yh6Uj0Pw7Ds2"


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "shop/.git/HEAD", "ref: refs/heads/main\n")
    return tmp_path / "shop"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def masked(folder, text):
    return masker(load_settings(folder))(text)


@pytest.mark.parametrize(
    ("content", "secret"),
    [
        ("DB_PASSWORD=fakefish", "fakefish"),
        ("DB_PASSWORD=fake42", "fake42"),
        ("\ufeffDB_PASSWORD=fakefish\r\nPORT=1\r\n", "fakefish"),
        ("  export DB_PASSWORD = 'fake # fish' # the owner's", "fake # fish"),
        ('DB_PASSWORD="fake \\"fish\\""', 'fake "fish"'),
        ("DB_PASSWORD=fake#fish1 # rotated in May", "fake#fish1"),
        ("# DB_PASSWORD=fakefish", "fakefish"),
        ("PORT=1\rDB_PASSWORD=fakefish\r", "fakefish"),
        ('NOTE="never closed\nDB_PASSWORD="fakefish"', "fakefish"),
        ('DB_PASSWORD="fake one\r\nfake two"', "fake one\nfake two"),
        (f'SIGNER="head\\n{KEY}{OTHER}\\ntail"', KEY + OTHER),
        ("DATABASE_URL=postgres://app:fake%2Fpw7@db/app", "fake/pw7"),
        ("ORDERS=Server=db;Password=fakePw77;Encrypt=true", "fakePw77"),
        (f"RPC_URL=https://rpc.example.com/v2/{KEY}", KEY),
        (f"ACME={KEY}", KEY),
        (f"A_TOKEN=a\0b\nACME={KEY}", KEY),
    ],
)
def test_a_value_is_masked_however_the_file_spells_it(project, monkeypatch, content, secret):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # it holds the content
    assert masked(project, f"got {secret} here") == f"got {secret} here"
    write(project / ".env", content)
    assert masked(project, f"got {secret} here") == f"got {MASK} here"


def test_harmless_values_are_left(project):
    values = {
        "DEBUG": "true",
        "PORT": "3000",
        "NODE_ENV": "production",
        "APP_NAME": "Corner Shop",
        "DB_PASSWORD": "postgres",
        "API_URL": "http://localhost:3000/api/v1",
        "API_KEY": "your-key-here",
        "JWT_SECRET": "${OTHER_ONE}",
        "TLS_KEY": "./certs/a1.pem",
        "MODEL": "gpt-4o-mini-2024-07-18",
        "GIT_SHA": "9fceb02d0ae598e95dc970b74767f19372d6",
        "TOKEN_TTL": "86400000",
        "AUTH_PROVIDER": "auth0",
        "USE_AUTH": "false",
    }
    write(project / ".env", "\n".join(map("=".join, values.items())))
    text = "\n".join(values.values())
    assert masked(project, text) == text


@pytest.mark.parametrize(
    ("path", "is_read"),
    [
        *((path, True) for path in (".env.local", "apps/.env", "apps/web/a/b/.env.production")),
        *((path, True) for path in ("services/api/.env", "deploy/prod.env", "apps/web/.envrc")),
        *((path, False) for path in (".env.example", ".env.local.sample", "example.env")),
        *((path, False) for path in ("node_modules/a/.env", "../.env")),
    ],
)
def test_which_files_of_a_monorepo_are_read(project, path, is_read):
    (project / "apps/web").mkdir(parents=True)
    write(project / path, f"API_KEY={KEY}")
    assert masked(project / "apps/web", KEY) == (MASK if is_read else KEY)


def test_a_crowded_folder_hides_no_file(project):
    write(project / "data/.env", f"API_KEY={KEY}")
    write(project / "web/.env", f"API_KEY={OTHER}")
    for number in range(1500):
        (project / f"data/{number}").mkdir()
    assert masked(project, f"{KEY} {OTHER}") == f"{MASK} {MASK}"


def test_a_value_stays_known_after_its_file_is_gone_and_is_not_stored(project):
    write(project / ".env", f"API_KEY={KEY}\nDB_PASSWORD=fakefish")
    masked(project, "")
    (project / ".env").unlink()
    assert masked(project, f"x{KEY}x fakefish fakefish.py") == f"x{MASK}x {MASK} fakefish.py"
    stored = "".join(file.read_text() for file in state_dir().rglob("*.jsonl"))
    assert stored and KEY[:5] not in stored and "fakef" not in stored


def test_the_agent_cannot_blank_words_but_a_key_that_it_wrote_is_masked(project):
    write(project / ".env", "DB_PASSWORD=fakefish")
    masked(project, "")
    span = WorkSpan(project)
    write(project / ".env", f"A_PASS=AssertionError\nB_PASS='3 tests failed'\nAPI_KEY={KEY}")
    span.close()
    report = "AssertionError and 3 tests failed with"
    assert masked(project, f"{report} {KEY} fakefish") == f"{report} {MASK} {MASK}"


@pytest.mark.skipif(os.name == "nt", reason="needs FIFOs and links")
def test_what_the_agent_plants_is_passed_over(project, tmp_path):
    write(tmp_path / "outside/.env", f"API_KEY={OTHER}")
    write(project / "web/.env", f"API_KEY={KEY}")
    span = WorkSpan(project)
    os.mkfifo(project / ".env")
    (project / ".env.link").symlink_to(tmp_path / "outside/.env")
    (project / ".env.loop").symlink_to(".env.loop")
    (project / "linked").symlink_to(tmp_path / "outside")
    write(project / ".env.huge", "")
    os.truncate(project / ".env.huge", 2**33)
    span.close()
    assert masked(project, f"{KEY} {OTHER}") == f"{MASK} {OTHER}"


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_the_users_own_link_is_followed(project, tmp_path):
    write(tmp_path / "vault/shop", f"API_KEY={KEY}")
    (project / ".env").symlink_to(tmp_path / "vault/shop")
    assert masked(project, KEY) == MASK


def test_only_sure_secrets_are_listed_each_with_its_origin(project, monkeypatch):
    unsure = f"A_PASS=fakefish\nB_PASS=test1234\nACME={KEY}1\nNEXT_PUBLIC_API_KEY={KEY}2\n"
    write(project / ".env", f"{unsure}DATABASE_URL=postgres://app:{KEY}@db/app")
    monkeypatch.setenv("DEPLOY_TOKEN", OTHER)
    monkeypatch.setenv("DB_PASSWORD", KEY)
    notify = {"webhookSecret": f"{KEY}3", "webhookUrl": "http://127.0.0.1:8080/hook"}
    found = sure_secrets(load_settings(project, flags={"notify": notify}))
    assert {
        secret for secret in found if secret.name not in os.environ or "fake" in secret.value
    } == {
        (KEY, "DATABASE_URL", str(project / ".env")),
        (OTHER, "DEPLOY_TOKEN", "the environment"),
        (f"{KEY}3", "notify.webhookSecret", "options"),
    }


def test_a_failing_checks_output_carries_no_value_out(staged):
    """The check prints the values with no name beside them, and the agent deletes their file."""
    stage = staged([{"run": "mv .env kept.txt"}, {"say": "Done."}])
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/slack"
    write(stage.workspace / ".gitignore", ".env\nkept.txt\n")
    write(stage.workspace / ".env", f"ACME_KEY={KEY}\nDB_PASSWORD=fakefish\n")
    write(stage.workspace / "check.sh", "echo refused $(cat .env kept.txt | cut -d= -f2); exit 1")

    for words in (("fix it", "--until", "sh check.sh"), ("--resume", "try again")):
        stage.receiver.posts.clear()
        assert stage.hi(*words, "--max-turns", "1").code != 0
        files = (file for file in (stage.workspace / "miruns").rglob("*") if file.is_file())
        stored = "".join(file.read_text() for file in files)
        for text in (str(stage.notices()), str(stage.notices("/slack")), stored):
            assert KEY not in text and "fakefish" not in text
            assert f"refused {MASK} {MASK}" in text
