"""Every figure in docs/benchmarks.md, each as a ratio that is measured in the same run.

python -m benchmarks [NAME ...]
"""

import argparse

from benchmarks import batches, checkpoints, environments, masking, peers, scale, supervision

BENCHMARKS = {
    "launch": supervision.launch,
    "steps": supervision.fifty_steps,
    "wake": supervision.wake_up,
    "flood": supervision.flood,
    "rest": supervision.at_rest,
    "facts": scale.facts,
    "masking": masking.masking,
    "hooks": scale.hooks,
    "records": scale.records,
    "dashboard": scale.dashboard,
    "checkpoints": checkpoints.checkpoints,
    "environments": environments.environments,
    "batch": batches.beside_xargs,
    "scheduling": batches.scheduling,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=", ".join([*BENCHMARKS, "peers"]))
names = parser.parse_args().names or [*BENCHMARKS, "peers"]
if unknown := set(names) - {*BENCHMARKS, "peers"}:
    parser.error(f"no benchmark is named {', '.join(unknown)}")
print("| what | hi-codex | beside | ratio | target | |\n|---|---|---|---|---|---|")
for name in filter(BENCHMARKS.__contains__, names):
    for row in BENCHMARKS[name]():
        print(row, flush=True)
if "peers" in names:
    peers.print_scores()
