import json

import pytest

from hi_codex.masking.masker import MASK, Masker
from tests.masking.tables import read_table


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("message", ["Error: could not use {} (try again)", "ValueError: '{}'"])
def test_nearly_every_vendors_key_is_masked_with_no_word_to_give_it_away(message, seed):
    mask, keys = Masker(), read_table("vendor-keys", seed)
    missed = [key.text for key in keys if key.leaks_in(mask(message.format(key.text)))]
    assert len(keys) == 50 and len(missed) <= 2, missed


@pytest.mark.parametrize("before", ["\n", "\t", "密"])
def test_a_key_after_an_escape_leaves_json_valid(before):
    line = json.dumps(f"{before}{'Zq7' * 10} was rejected")
    assert json.loads(Masker()(line)) == f"{before}{MASK} was rejected"
