"""Everything that can happen in a run, gathered from the folders of its topics.

The `apply` methods of these events are the only code that changes a run's data.
"""

# ruff: noqa: F403
from hi_codex.run.approvals.events import *
from hi_codex.run.attempts.activity import *
from hi_codex.run.attempts.events import *
from hi_codex.run.audit.events import *
from hi_codex.run.changes.events import *
from hi_codex.run.checks.events import *
from hi_codex.run.event import *
from hi_codex.run.faults.events import *
from hi_codex.run.launch.events import *
from hi_codex.run.lifecycle.events import *
from hi_codex.run.pull_request.events import *
from hi_codex.run.relay.events import *
from hi_codex.run.turns.commands import *
from hi_codex.run.turns.events import *
