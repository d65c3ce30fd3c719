import pytest

from hi_codex.masking.masker import MASK, Masker

RANDOM = "Zq7" * 8


@pytest.mark.parametrize("secret", [RANDOM, "fakeWord71"])
@pytest.mark.parametrize(
    "form",
    ['(set-password! db "{}")', "Login.new ~> '{}'", "smtp relay for bob:{} is up"],
)
def test_the_syntax_after_a_credential_word_does_not_matter(form, secret):
    assert Masker()(form.format(secret)) == form.format(MASK)


def test_a_random_word_goes_before_a_credential_word_too():
    assert Masker()(f"use {RANDOM} as the password") == f"use {MASK} as the password"


@pytest.mark.parametrize("between", ["\n", "\\n", " and so on" * 9])
def test_a_credential_word_reaches_neither_far_nor_into_the_next_line(between):
    text = f"the login works{between} see {RANDOM}"
    assert Masker()(text) == text


def test_a_mask_is_not_taken_for_the_type_of_a_name():
    text = f'api_key: {MASK} region = "north"'
    assert Masker()(text) == text
