"""The tests that the default command leaves out, so that CI stays under 15 minutes on two cores.

`pytest -m slow` runs them. Each is a long scenario, or repeats a test on another version of Codex.
"""

import re

_PATTERNS = (
    r"\[(.*-)?(oldest|latest|old_codex|latest_codex)(-.*)?\]",
    r"batch/test_(night|recipes|report_command)\.py",
    r"batch/test_batches\.py::test_(a_kill_repeats|budgets_bound|a_terminal_asks)",
    r"batch/test_setbacks\.py::test_a_(task_that_is_out|wait_for_quota|second_conflict|conflict_that)",
    r"cli/test_review\.py::test_awkward_repositories",
    r"handoff/test_plain_codex\.py",
    r"integrate/test_auto_summary_sessions\.py",
    r"memory/test_real_codex\.py",
    r"run/test_chaos\.py.*\[2\]",
    r"run/test_control\.py::test_twenty_runs",
    r"test_package\.py.*\[git_url\]",
)


def is_slow(test_id):
    return any(re.search(pattern, test_id) for pattern in _PATTERNS)
