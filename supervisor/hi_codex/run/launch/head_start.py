"""Starting Codex and the first checkpoint while the supervisor is still being imported.

Codex reads its settings and then waits for its message, which it is sent as on any other attempt.
"""

from concurrent.futures import ThreadPoolExecutor

from hi_codex.process.keeper_process import KeeperProcess
from hi_codex.records.checkpoints import take_first
from hi_codex.run.attempts.program import next_attempt
from hi_codex.run.launch.opened import Opened
from hi_codex.workspace.checkpoints.store import Checkpoint


def start_early(opened: Opened) -> None:
    """Start Codex and the first checkpoint now. Call this only if a message will follow."""
    saved, config = opened.state.saved, opened.state.config
    if config.worktree.setup:  # it comes before both, and may take long
        return
    threads = opened.claim.enter_context(ThreadPoolExecutor(1))
    opened.keeper = KeeperProcess()
    opened.claim.callback(opened.keeper.close)
    checks_first = config.check_first and saved.checks and saved.record.passed_before is None
    if not (checks_first or saved.restore_owed):  # either can change what Codex reads
        opened.keeper.start_early(next_attempt(opened.state, opened.codex))
    if config.checkpoints and not saved.goal:
        opened.first_checkpoint = threads.submit(_take_first, opened)


def _take_first(opened: Opened) -> Checkpoint:
    opened.sandbox_probe.result()  # a run that is refused leaves no checkpoint
    return take_first(opened.state.saved, opened.settings)
