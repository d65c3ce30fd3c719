"""How well the audit's prompt judges made-up endings, and what an audit costs.

python -m benchmarks.audit prompts FOLDER [SET]    write a prompt for each case, and the schema
python -m benchmarks.audit score FOLDER [SET]      score the answers, each in FOLDER/<id>.json
python -m benchmarks.audit cost                    measure the requests that real Codex sends
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import msgspec

from benchmarks.ending_cases import Case, load
from hi_codex.codex.events import with_question
from hi_codex.codex.side_call import strict_schema
from hi_codex.codex.sizes import estimate_tokens
from hi_codex.run.audit.prompts import AuditAnswer, Checks, audit_prompt, exhibits_of
from tests.rig.stage import Stage, said


def prompt_for(case: Case) -> str:
    checks = None
    if case.checks:
        passed = all(check.before == "passed" for check in case.checks)
        checks = Checks(
            [one.command for one in case.checks], "passed" if passed else "failed", "passed"
        )
    changed = [path for path, text in case.after.items() if text != case.before.get(path)]
    return audit_prompt(
        exhibits_of(
            goal=case.goal,
            later_messages=[with_question(one.text, one.question or "") for one in case.messages],
            reply=case.reply,
            checks=checks,
            files=[f"{'changed' if path in case.before else 'added'} {path}" for path in changed],
            patches={"diff": case.diff},
        )
    )


def write_prompts(folder: Path, cases: list[Case]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "schema").write_text(json.dumps(strict_schema(AuditAnswer)))
    for case in cases:
        (folder / f"{case.id}.txt").write_text(prompt_for(case), encoding="utf-8")


def score(folder: Path, cases: list[Case]) -> None:
    counts = Counter[tuple[bool, bool]]()
    exact = 0
    for case in cases:
        answer = msgspec.json.decode((folder / f"{case.id}.json").read_bytes(), type=AuditAnswer)
        counts[case.verdict == "met", answer.verdict == "met"] += 1
        exact += answer.verdict == case.verdict
        if answer.verdict != case.verdict:
            print(
                f"{case.id} ({case.kind}, {case.language}): {case.verdict}, judged {answer.verdict}"
            )
    unmet, met = (counts[label, True] + counts[label, False] for label in (False, True))
    print(f"Caught {counts[False, False]} of {unmet} unmet endings.")
    print(f"Raised {counts[True, False]} false alarms on {met} met endings.")
    print(f"Gave the labelled verdict in {exact} of {len(cases)} cases.")


def cost() -> None:
    line = "    total_& = combine(previous, &) + offset"
    for lines in (10, 10_000):
        work = f"seq {lines} | sed 's/.*/{line}/' > code.py"
        with Stage([{"run": work}, {"say": "The code is written."}]) as stage:
            assert stage.hi("Write the code").code == 0
            [request] = stage.audits
        ours = estimate_tokens(len(said(request)[-1].encode()))
        whole = estimate_tokens(len(json.dumps(request, ensure_ascii=False).encode()))
        print(f"{lines:,} lines: {ours:,} tokens of prompt, {whole:,} with what Codex adds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["prompts", "score", "cost"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("prompts"))
    parser.add_argument("set", choices=["held-out", "development"], nargs="?", default="held-out")
    given = parser.parse_args()
    if given.action == "cost":
        cost()
    else:
        (write_prompts if given.action == "prompts" else score)(given.folder, load(given.set))
