"""The labelled lines in tests/samples/masking. The labels are a model's.

«…» marks a secret, and ⏎ is a line end. No key is stored: «hex:32» and its like are filled with
seeded random characters, and every password that is written out is plainly a fake.

The held-out tables only measure the masker. Once it is tuned to a line of theirs, they must join
the others and new ones must be written.
"""

import random
import re
import string
import uuid
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[1] / "samples/masking"
ALPHABETS = {
    "hex": "0123456789abcdef",
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + string.digits,
    "alnum": string.ascii_letters + string.digits,
    "base64": string.ascii_letters + string.digits + "+/",
}
PIECE = 5  # this many characters of a secret are a leak


class Line(NamedTuple):
    text: str
    secrets: list[str]
    around: list[str]

    def leaks_in(self, masked: str) -> bool:
        starts = ((one, at) for one in self.secrets for at in range(max(len(one) - PIECE, 0) + 1))
        pieces = (secret[at : at + PIECE] for secret, at in starts)
        return any(masked.count(piece) > "\0".join(self.around).count(piece) for piece in pieces)


def read_table(name: str, seed: int = 0) -> list[Line]:
    rows = (FOLDER / f"{name}.txt").read_text("utf-8").splitlines()
    return [_line(row.replace("⏎", "\n"), random.Random(f"{seed} {row}")) for row in rows]


def _line(row, chance):
    parts = re.split("[«»]", row)
    parts[1::2] = [_filled(mark, chance) for mark in parts[1::2]]
    return Line("".join(parts), parts[1::2], parts[::2])


def _filled(mark, chance):
    if mark == "uuid":
        return str(uuid.UUID(int=chance.getrandbits(128)))
    kind, _, length = mark.partition(":")
    return "".join(chance.choices(ALPHABETS[kind], k=int(length))) if kind in ALPHABETS else mark
