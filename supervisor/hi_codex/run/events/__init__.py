"""Everything that can happen in a run, with what it changes and how it is logged.

The `apply` methods in this package are the only code that changes a run's data.
"""

# ruff: noqa: F403
from hi_codex.run.events.activity import *
from hi_codex.run.events.attempts import *
from hi_codex.run.events.base import *
from hi_codex.run.events.checks import *
from hi_codex.run.events.commands import *
from hi_codex.run.events.files import *
from hi_codex.run.events.handoffs import *
from hi_codex.run.events.lifecycle import *
from hi_codex.run.events.opening import *
from hi_codex.run.events.pauses import *
from hi_codex.run.events.turns import *
