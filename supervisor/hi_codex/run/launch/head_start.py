"""Starting Codex while the supervisor is still being imported.

Codex does nothing until it gets its message, which it is sent as on any other attempt.
"""

from hi_codex.process.keeper_process import KeeperProcess
from hi_codex.run.launch.opening import Opened
from hi_codex.run.steps.programs import next_attempt


def start_early(opened: Opened) -> None:
    """Call this when a message is about to be sent."""
    state = opened.state
    opened.keeper = KeeperProcess()
    opened.claim.callback(opened.keeper.close)
    if not (state.config.check_first or state.config.worktree.setup):  # these may take long
        opened.keeper.order(next_attempt(state, opened.codex)._asdict())
