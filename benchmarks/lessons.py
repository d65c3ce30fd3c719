"""How many of the lessons that are offered are worth keeping, and how many of those are found.

python -m benchmarks.lessons [--rollouts FOLDER] [FILE ...]

Without `--rollouts`, the sessions are those written in `sessions/`. With it, they are the published
ones that `published_sessions/` names, which FOLDER must hold as OWNER+REPOSITORY/FILE.
"""

import argparse
import os
import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import anyio

from hi_codex.config.load import load_settings
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Masker
from hi_codex.memory.commands import perform
from hi_codex.memory.context import MemoryContext

SESSIONS = Path(__file__).with_name("sessions")
PUBLISHED = Path(__file__).with_name("published_sessions")
_LABEL = re.compile(r"^keep (project|global)(?: \((\w+)\))?: (.*?)(?: # .*)?\n", re.MULTILINE)


class Offer(NamedTuple):
    text: str
    is_global: bool


class Label(NamedTuple):
    scope: str
    kind: str
    words: str

    def fits(self, offer: Offer) -> bool:
        text = offer.text.casefold()
        wanted = (each.split(" or ") for each in self.words.casefold().split(" | "))
        has_words = all(any(word in text for word in spellings) for spellings in wanted)
        return has_words and (self.scope == "global" or not offer.is_global)


@dataclass
class Score:
    right: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    labelled: Counter[str] = field(default_factory=Counter)  # by kind
    found: Counter[str] = field(default_factory=Counter)


def score(file: Path, rollouts: Path | None = None) -> Score:
    """An offer is right if it has a label's words and no wider scope. A label counts once."""
    result = Score()
    for session in file.read_text("utf-8").split("\n=== ")[1:]:
        name, _, notes = session.partition("\n")
        labels = [Label(*each) for each in _LABEL.findall(notes)]
        result.labelled.update(label.kind for label in labels)
        for offer in _offers(rollouts / name if rollouts else _LABEL.sub("", notes)):
            if label := next((each for each in labels if each.fits(offer)), None):
                labels.remove(label)
                result.found[label.kind] += 1
            (result.right if label else result.wrong).append(f"{name}: {offer.text}")
        result.missed += [f"{name}: {label.words}" for label in labels]
    return result


def _offers(session: Path | str) -> list[Offer]:
    """Report on one rollout or one session's notes, with an empty memory and no model."""
    file, notes = (session, None) if isinstance(session, Path) else (None, session)
    with tempfile.TemporaryDirectory() as home:
        folders = ("HOME", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
        with mock.patch.dict(os.environ, dict.fromkeys(folders, home)):
            settings = load_settings(Path(home))
            context = MemoryContext(settings, Masker(), file=file, notes=notes, no_model=True)
            anyio.run(perform, [], context)
            successes = context.store.read().successes
    return [Offer(each.text, each.suggested != "project") for each in successes]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rollouts", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    options = parser.parse_args()
    folder = PUBLISHED if options.rollouts else SESSIONS
    for file in options.files or sorted(folder.glob("*.txt")):
        try:
            result = score(file, options.rollouts)
        except HiCodexError as error:
            raise SystemExit(str(error)) from None
        right, wrong, missed = map(len, (result.right, result.wrong, result.missed))
        print(f"{file.name}: {right} of {right + wrong} offered are worth keeping; ", end="")
        print(f"{right} of {right + missed} worth keeping were found")
        for kind in filter(None, sorted(result.labelled)):
            print(f"  {kind}: {result.found[kind]} of {result.labelled[kind]} found")
        for verdict in ("right", "wrong", "missed"):
            for line in getattr(result, verdict):
                print(f"  {verdict:6} {line}")


if __name__ == "__main__":
    main()
