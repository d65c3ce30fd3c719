"""Which account Codex is signed in to."""

import pytest

from hi_codex.codex.user_config import signed_in_account


@pytest.mark.parametrize(
    ("text", "account"),
    [
        ('{"OPENAI_API_KEY": "key", "tokens": {"account_id": "account"}}', "account"),
        ('\ufeff{"OPENAI_API_KEY": "key", "tokens": null}', "key"),
        *((text, None) for text in ('{"OPENAI_API_KEY": null}', "[]", "{", None)),
    ],
)
def test_the_account_is_its_id_or_else_the_key(tmp_path, text, account):
    if text:
        (tmp_path / "auth.json").write_text(text)
    assert signed_in_account(tmp_path) == account
