"""How many of the lessons that are offered are worth keeping, and how many of those are found.

python -m benchmarks.lessons [FILE ...]
"""

import os
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import anyio

from hi_codex.config.load import load_settings
from hi_codex.masking.masker import Masker
from hi_codex.memory.commands import perform
from hi_codex.memory.context import MemoryContext

SESSIONS = Path(__file__).with_name("sessions")
_LABEL = re.compile(r"^keep (project|global): (.*)\n", re.MULTILINE)


class Offer(NamedTuple):
    text: str
    is_global: bool


@dataclass
class Score:
    right: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)


def score(file: Path) -> Score:
    """An offer is right if it has a label's words and no wider scope. A label counts once."""
    result = Score()
    for session in file.read_text("utf-8").split("\n=== ")[1:]:
        name, _, notes = session.partition("\n")
        labels = _LABEL.findall(notes)
        for offer in _offers(_LABEL.sub("", notes)):
            if label := next((each for each in labels if _fits(offer, *each)), None):
                labels.remove(label)
            (result.right if label else result.wrong).append(f"{name}: {offer.text}")
        result.missed += [f"{name}: {words}" for _, words in labels]
    return result


def _fits(offer: Offer, scope: str, words: str) -> bool:
    has_words = all(word.casefold() in offer.text.casefold() for word in words.split(" | "))
    return has_words and (scope == "global" or not offer.is_global)


def _offers(notes: str) -> list[Offer]:
    """Report on one session, with an empty memory and no model."""
    with tempfile.TemporaryDirectory() as home:
        folders = ("HOME", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
        with mock.patch.dict(os.environ, dict.fromkeys(folders, home)):
            context = MemoryContext(load_settings(Path(home)), Masker(), notes=notes, no_model=True)
            anyio.run(perform, [], context)
            successes = context.store.read().successes
    return [Offer(each.text, each.suggested != "project") for each in successes]


def main() -> None:
    for file in map(Path, sys.argv[1:] or sorted(map(str, SESSIONS.glob("*.txt")))):
        result = score(file)
        right, wrong, missed = map(len, (result.right, result.wrong, result.missed))
        print(f"{file.name}: {right} of {right + wrong} offered are worth keeping; ", end="")
        print(f"{right} of {right + missed} worth keeping were found")
        for verdict, lines in vars(result).items():
            print(*(f"  {verdict:6} {line}\n" for line in lines), sep="", end="")


if __name__ == "__main__":
    main()
