"""The scores of hi-codex, and of what people use in its place, on the rig's two sets of cases."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.rig import gauntlet, judgement

_LOOP = """codex exec --json "$0" </dev/null && exit
for try in 1 2 3 4 5; do
  sleep 1
  codex exec --json resume --last "Carry on." </dev/null && exit
done
exit 1"""
PEERS = {
    "hi-codex": ["hi-codex", gauntlet.GOAL],
    "bare `codex exec`": ["codex", "exec", "--json", gauntlet.GOAL],
    "a shell loop that resumes five times": ["sh", "-c", _LOOP, gauntlet.GOAL],
}


def print_scores() -> None:
    for title, cases in {"Gauntlet": gauntlet.CASES, "Judgement": judgement.CASES}.items():
        print(f"\n{title}\n")
        _print_table(cases)


def _print_table(cases: Sequence[Callable[[gauntlet.Job], None]]) -> None:
    print("| supervisor | cases passed | failed |\n|---|---|---|")
    for name, command in PEERS.items():
        with ThreadPoolExecutor(3) as pool:
            verdicts = list(pool.map(partial(gauntlet.verdict, command=command), cases))
        failed = [
            case.__name__.replace("_", " ")
            for case, verdict in zip(cases, verdicts, strict=True)
            if verdict != "pass"
        ]
        print(
            f"| {name} | {len(verdicts) - len(failed)} of {len(verdicts)} | {', '.join(failed)} |"
        )
