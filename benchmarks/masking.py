"""Masking: its speed on a rollout, its growth on hostile text, and its error rates.

python -m benchmarks.masking      # the error rates
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path

from benchmarks.rollouts import write_rollout
from benchmarks.timing import Row, medians
from hi_codex.masking.masker import Masker
from tests.masking.tables import read_table

_TABLES = {
    "held out": (["held-out-secrets"], ["held-out-ordinary"]),
    "used in development": (["secrets", "missed-secrets"], ["ordinary", "changed-ordinary"]),
}
_SMALL = 50_000
_GROWTH = 8
_SUSPECTS = 5
# Each starts a pattern again and again, and never lets it finish.
_HOSTILE = (
    *("token=", "token=a", "pw=", "pw:a(", 'password="', "password='", 'secret=\\"', "key", "key "),
    *("password: a.", "token\n ", "pass>", "a_key=1", "--a-", "--token ", "sk-", "eyJ", "AAAA\n"),
    *("://a:", "://a:@", "://a:b@c", "://a@b:", "://aaaaaaaa", "mysql ", "mysql -p'", "mongosh "),
    *("redis-cli", "docker login ", "bearer ", "authorization:", "cookie: sid", " -u a", " ", "\\"),
    *("token a", "apikey " + "a" * 27, "login('a", ":a", "sqlplus a", "pw=`", "setPassword("),
    *("glsa_", "dop_v1_a/", "a" * 24 + " ", "jwt.sign(a,", "create_user(a,", "echo a|", ":5432:a"),
    *("htpasswd -b a ", "password is for a", "key=Some(", "key','", "smbclient -U a", "\npw = a"),
    *("senha:", "auth a:", "key:\n ", "key  ", 'key" {', "hmac(a,", "password%3D"),
    *("machine a ", "identified by '", "-----BEGIN PRIVATE " + "KEY-----"),
)
_HINTS = "curl bearer authorization private key sig :// login chpasswd -stdin @tcp( -asplaintext\n"


def masking() -> Iterator[Row]:
    mask = Masker()
    with tempfile.TemporaryDirectory() as folder:
        write_rollout(rollout := Path(folder, "rollout.jsonl"), 16 * 2**20)
        lines = rollout.read_text().splitlines()
    times = medians(partial(_seconds, mask, lines), partial(_seconds, json.loads, lines), rounds=3)
    yield Row("masking 16 MB of a rollout, beside a `json.loads` loop", times[0], times[1], None)

    # The worst of many single ratios is mostly noise, so the suspects are measured afresh.
    first = {unit: _growth(mask, unit, rounds=1) for unit in _HOSTILE}
    suspects = sorted(first, key=lambda unit: first[unit].ratio)[-_SUSPECTS:]
    yield max((_growth(mask, unit, rounds=5) for unit in suspects), key=attrgetter("ratio"))
    yield _growth(mask, max(first, key=lambda unit: first[unit].ours), rounds=5)


def _growth(mask: Masker, unit: str, rounds: int) -> Row:
    """The same number of characters, as one text and as several. Linear time gives a ratio of 1."""
    small, large = (_HINTS + unit * (size // len(unit)) for size in (_SMALL, _SMALL * _GROWTH))
    whole, parts = partial(_seconds, mask, [large]), partial(_seconds, mask, [small] * _GROWTH)
    what = f"masking 400 KB of {unit!r} repeated, beside the same in {_GROWTH} texts"
    mask(small)  # which compiles the patterns
    wholes, in_parts = zip(*((whole(), parts()) for _ in range(rounds)), strict=True)
    return Row(what, min(wholes), min(in_parts), 1.5)


def _seconds(work: Callable[[str], object], texts: list[str]) -> float:
    began = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - began


def print_error_rates() -> None:
    mask = Masker()
    print("| lines | a secret got through | ordinary text was changed |\n|---|---|---|")
    for label, (secrets, ordinary) in _TABLES.items():
        lines = [line for name in secrets for line in read_table(name)]
        leaks = [line.leaks_in(mask(line.text)) for line in lines]
        texts = [line.text for name in ordinary for line in read_table(name)]
        changes = [mask(text) != text for text in texts]
        rates = (
            f"{sum(row)} of {len(row)} ({sum(row) / len(row):.1%})" for row in (leaks, changes)
        )
        print(f"| {label} | {' | '.join(rates)} |")


if __name__ == "__main__":
    print_error_rates()
