"""`hi-codex approve`: deciding on a command that Codex asks to run outside its sandbox."""

import getpass
from typing import Annotated

from hi_codex.cli.options import ConfigFile, Directory, RunName, Text, Yes, find_run, option
from hi_codex.cli.output import require_consent, say, tell
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Decide
from hi_codex.records.approvals import Decision
from hi_codex.status.approvals import request_lines

_QUESTIONS = {
    Decision.ONCE: "Run it once, with all of your rights?",
    Decision.NETWORK: "Give Codex and its checks network for the rest of the run?",
}


def approve(
    run: RunName = None,
    network: Annotated[
        bool, option("--network", about="Allow network for the rest of the run instead.")
    ] = False,
    deny: Annotated[bool, option("--deny", about="Refuse the request.")] = False,
    reason: Annotated[
        Text, option("--reason", value="TEXT", about="With --deny, tell Codex why.")
    ] = None,
    yes: Yes = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Run the command that Codex asks for, once and outside its sandbox, and resume the run."""
    if network and deny:
        raise HiCodexError("--network allows and --deny refuses. Give one.")
    if reason and not deny:
        raise HiCodexError("--reason explains a refusal. Add --deny.")
    decision = Decision.DENY if deny else Decision.NETWORK if network else Decision.ONCE
    job = find_run(run, directory, config)
    asked = job.open_approval()
    if not asked.command and decision is Decision.ONCE:
        raise HiCodexError("Codex named no command. Add --network or --deny, or use `send`.")
    for line in request_lines(asked):
        say(line)
    if question := _QUESTIONS.get(decision):
        require_consent(question, yes=yes, refused="Nothing was approved")
    job.decide(Decide(asked.id, decision, f"{getpass.getuser()} in a terminal", reason or ""))
    tell(f"Run {job.id} has the decision, and goes on.")
