"""The scores of hi-codex, and of what people use in its place, on the rig's two sets of cases."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.rig import gauntlet, judgement
from tests.rig.gauntlet import CLOSING_WORDS, GOAL, Job

_LOOP = """codex exec --json "$0" </dev/null && exit
for try in 1 2 3 4 5; do
  sleep 1
  codex exec --json resume --last "Carry on." </dev/null && exit
done
exit 1"""
# ralph-py turns the sandbox off, and Ralphy passes a flag that Codex no longer knows. Without those
# flags, every supervisor's Codex runs under the rig's `workspace-write`.
_SAME_SANDBOX = """#!/bin/sh
for word; do
  shift
  case $word in --yolo | --full-auto) ;; *) set -- "$@" "$word" ;; esac
done
PATH=${PATH#*:} exec codex "$@"
"""


class Peer(NamedTuple):
    command: list[str]
    install: str = ""  # for a published tool, the command that installs it
    closing_words: str = CLOSING_WORDS  # some tools ask the model to end on a word of their own


# Each published tool gets five tries, as hi-codex does on the rig, and its shortest wait.
PEERS = {
    "hi-codex": Peer(["hi-codex", GOAL]),
    "bare `codex exec`": Peer(["codex", "exec", "--json", GOAL]),
    "a shell loop that resumes five times": Peer(["sh", "-c", _LOOP, GOAL]),
    "Ralphy": Peer(
        ["ralphy", "--codex", "--max-retries", "5", "--retry-delay", "1", "--no-browser", GOAL],
        "npm install -g ralphy-cli@4.7.2",
    ),
    "ralph-py": Peer(
        ["ralph", "run", "--provider", "codex", "--max-iter", "5", "--delay", "1", GOAL],
        "pipx install ralph-py==0.4.0",
        f"RALPH_COMPLETE\n{CLOSING_WORDS}",
    ),
}


def print_scores() -> None:
    for title, cases in {"Gauntlet": gauntlet.CASES, "Judgement": judgement.CASES}.items():
        print(f"\n{title}\n")
        print("| supervisor | cases passed | finished, but in a new session | failed |")
        print("|---|---|---|---|")
        for name, peer in PEERS.items():
            print(f"| {name} | {_score(peer, cases)} |", flush=True)


def _score(peer: Peer, cases: Sequence[Callable[[Job], None]]) -> str:
    if peer.install and not shutil.which(peer.command[0]):
        return f"not installed: `{peer.install}` | |"
    with _command_of(peer) as command, ThreadPoolExecutor(4) as pool:
        judge = partial(gauntlet.verdict, command=command, closing_words=peer.closing_words)
        verdicts = list(pool.map(judge, cases))
    anew, failed = list[str](), list[str]()
    for case, verdict in zip(cases, verdicts, strict=True):
        if verdict != "pass":
            (anew if gauntlet.BEGAN_AGAIN in verdict else failed).append(case.__name__)
    named = (", ".join(names).replace("_", " ") for names in (anew, failed))
    return " | ".join([f"{verdicts.count('pass')} of {len(verdicts)}", *named])


@contextmanager
def _command_of(peer: Peer) -> Iterator[list[str]]:
    if not peer.install:
        yield peer.command
        return
    with tempfile.TemporaryDirectory() as folder:
        (codex := Path(folder, "codex")).write_text(_SAME_SANDBOX)
        codex.chmod(0o755)
        yield ["sh", "-c", 'PATH=$0:$PATH exec "$@"', folder, *peer.command]
