"""Put runs, batches and landings through faults, and count what then fails to hold.

    python -m benchmarks.chaos [--faults 2000] [--seed 1] [--jobs 5] [--only run|batch|landing]

The seed fixes which faults are planned, though not how the processes interleave.
"""

import argparse
import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.chaos.batches import BatchTrial
from benchmarks.chaos.landings import LandingTrial
from benchmarks.chaos.runs import RunTrial
from benchmarks.chaos.trial import Trial

KINDS: dict[str, type[Trial]] = {"run": RunTrial, "batch": BatchTrial, "landing": LandingTrial}
_ROTA = ("run", "batch", "run", "landing", "run", "batch")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=5, help="some trials work while others wait")
    parser.add_argument("--only", choices=KINDS)
    options = parser.parse_args()
    seeds, trials = itertools.count(options.seed), list[Trial]()

    def work(_: int) -> None:
        while sum(trial.faults.total() for trial in trials) < options.faults:
            seed = next(seeds)
            kind = options.only or _ROTA[(seed - 1) % len(_ROTA)]
            trials.append(trial := KINDS[kind](seed))
            verdict = "; ".join(trial.run().violations) or "ok"
            print(f"seed {seed}, {kind}: {trial.faults.total()} faults, {verdict}", flush=True)

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(work, range(options.jobs)))
    for kind, trial_class in KINDS.items():
        of_kind = [trial for trial in trials if isinstance(trial, trial_class)]
        faults = sum((trial.faults for trial in of_kind), Counter[str]())
        habits = sum((trial.habits for trial in of_kind), Counter[str]())
        print(f"\n{kind}: {len(of_kind)} trials, {faults.total()} faults")
        for counts in filter(None, (faults, habits)):
            print("  " + ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    total = sum(trial.faults.total() for trial in trials)
    violations = sum(len(trial.violations) for trial in trials)
    print(f"\n{len(trials)} trials, {total} faults, {violations} violations")
    return 1 if violations else 0


if __name__ == "__main__":
    raise SystemExit(main())
