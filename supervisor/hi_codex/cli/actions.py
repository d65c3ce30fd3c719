"""The commands that propose something, ask, and then do it: `land`, `discard`, `undo`, `redo`."""

from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from hi_codex.cli.options import ConfigFile, Directory, RunName, RunOrBatch, Yes, find_job, find_run
from hi_codex.cli.output import require_consent, say, tell
from hi_codex.cli.paths import Paths, name_and_paths
from hi_codex.cli.terminal.parts import lines_of
from hi_codex.errors import HiCodexError
from hi_codex.jobs.proposals import Proposal
from hi_codex.status.actions import ACTIONS


def land(
    run: RunOrBatch = None,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push the branch and open a pull request instead.")
    ] = False,
    squash: Annotated[bool, typer.Option("--squash", help="Land the work as one commit.")] = False,
    hand_back: Annotated[
        bool,
        typer.Option(
            "--hand-back", help="Have Codex merge the target into its branch and resolve conflicts."
        ),
    ] = False,
    yes: Yes = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Merge the work of a worktree run or a batch into the branch that it came from."""
    if pr + squash + hand_back > 1:
        raise HiCodexError(
            "--pr pushes the branch, --squash merges it and --hand-back resumes the run. Give one."
        )
    job = find_job(run, directory, config)
    if hand_back:
        _carry_out(job.propose("hand-back"), yes=True)
    _carry_out(job.plan_pull_request() if pr else job.propose("land", squash=squash), yes=yes)


def discard(
    run: RunOrBatch = None, yes: Yes = False, directory: Directory = None, config: ConfigFile = None
) -> None:
    """Remove the worktrees and branches of a run or a batch. Its records and checkpoints stay."""
    _carry_out(find_job(run, directory, config).propose("discard"), yes=yes)


def undo(
    context: typer.Context,
    run: RunName = None,
    paths: Paths = None,
    turn: Annotated[
        int | None, typer.Option(metavar="N", help="Undo only this turn and the later ones.")
    ] = None,
    yes: Yes = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Put the files back to before a run. Your own edits are kept."""
    name, chosen = name_and_paths(context, run, paths, directory)
    _carry_out(find_run(name, directory, config).propose("undo", turn=turn, paths=chosen), yes=yes)


def command_for(name: str) -> Callable[..., None]:
    """Make the command for an action that has no options of its own."""

    def command(
        run: RunOrBatch = None,
        yes: Yes = False,
        directory: Directory = None,
        config: ConfigFile = None,
    ) -> None:
        _carry_out(
            (find_job if action.of_batches else find_run)(run, directory, config).propose(name),
            yes=yes,
        )

    action = ACTIONS[name]
    command.__doc__ = f"{action.purpose[0].upper()}{action.purpose[1:]}."
    if not action.of_batches:
        command.__annotations__["run"] = RunName
    return command


def _carry_out(proposal: Proposal, *, yes: bool) -> NoReturn:
    """Show the proposal on stdout, get consent, apply it, and exit with how that went."""
    for line in [*lines_of(proposal.parts), *proposal.cautions]:
        (say if proposal.parts and not proposal.is_blocked else tell)(line)
    if proposal.is_blocked:
        raise typer.Exit(1)
    if not proposal.is_empty:
        require_consent(proposal.question, yes=yes)
    result = proposal.apply()
    for line in lines_of(result.parts):
        tell(line)
    if result.address:
        say(result.address)
    raise typer.Exit(0 if result.succeeded else 1)
