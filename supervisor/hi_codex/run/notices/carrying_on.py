"""The command that takes up a run that did not complete."""

from hi_codex.codex.faults import FaultClass


def carry_on_command(run_id: str, fault: FaultClass | None, options: str) -> str:
    if fault in (FaultClass.SAFETY, FaultClass.FINAL):  # the same request would be refused again
        return f'hi-codex send {run_id} "NEW INSTRUCTIONS"'
    return f"hi-codex --resume --run {run_id} {options}".strip()
