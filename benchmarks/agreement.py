"""How often the facts of real rollouts agree with an independent count.

    python -m benchmarks.agreement FOLDER

Reads every `.jsonl` file under FOLDER, and names each on which the two disagree.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.plain_count import Count, count
from hi_codex.recap.facts import Facts, read_stretch

_NAMES = ("requests", "last reply", "turns", "files", "tokens", "commands", "failures")
_COMPARED_CHARACTERS = 200  # at each end, since the facts cut a long text from its middle


def differences(facts: Facts, counted: Count) -> list[str]:
    requests = counted.requests[:1] + counted.requests[1:][-99:]  # as many as the facts keep
    pairs = {
        "requests": (list(map(_ends, facts.requests)), list(map(_ends, requests))),
        "last reply": (_ends(facts.last_reply), _ends(counted.last_reply)),
        "turns": (facts.turns, counted.turns),
        "files": (len(facts.files), counted.files),
        "tokens": (facts.usage.total, counted.tokens),
        "commands": (facts.commands_run, counted.commands),
        "failures": (facts.commands_failed, counted.failures),
    }
    return [name for name, (ours, theirs) in pairs.items() if ours != theirs]


def _ends(text: str) -> tuple[str, str]:
    visible = "".join(filter(str.isalnum, text))
    return visible[:_COMPARED_CHARACTERS], visible[-_COMPARED_CHARACTERS:]


def main(folder: str) -> None:
    totals: Counter[str] = Counter()
    for rollout in sorted(Path(folder).rglob("*.jsonl")):
        facts = read_stretch(rollout, lambda text: text).facts
        differing = differences(facts, count(rollout))
        admitted = "says that it may be incomplete" if facts.gaps else "does not say so"
        totals.update(
            ["rollouts", *(f"agree in {name}" for name in _NAMES if name not in differing)]
        )
        totals["agree in all"] += not differing
        totals["say that they may be incomplete"] += bool(facts.gaps)
        totals["differ and do not say so"] += bool(differing and not facts.gaps)
        if differing:
            print(f"{rollout}: differs in {', '.join(differing)}, and {admitted}")
    for name, total in totals.most_common():
        print(f"{total:6}  {total / totals['rollouts']:6.1%}  {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
