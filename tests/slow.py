"""The tests that the default command leaves out, so that it stays quick.

`pytest -m slow` runs them, as CI does. Each is a long scenario, fetches a published project, or
repeats a test on another version of Codex.
"""

import re

_PATTERNS = (
    r"\[(.*-)?(oldest|latest|old_codex|latest_codex)(-.*)?\]",
    r"batch/test_(night|recipes|report_command)\.py",
    r"batch/test_batches\.py::test_(a_kill_repeats|budgets_bound|a_terminal_asks|a_detached)",
    r"batch/test_setbacks\.py::test_a_(task_that_is_out|wait_for_quota|second_conflict|conflict_that)",
    r"cli/test_review\.py::test_(awkward_repositories|of_three_runs_at_once)",
    r"commits/test_",
    r"control/test_browser\.py::test_a_(batch_shows|message_acts_once|phone_signs_in)",
    r"control/test_night\.py::test_(the_first_of_many|a_large_diff|every_page_is|a_spent_run)",
    r"control/test_night\.py::test_the_numbers_are_those_of_show\[(?!verified|killed)",
    r"handoff/test_plain_codex\.py",
    r"integrate/test_auto_summary_sessions\.py",
    r"jobs/test_agreement\.py.*\[(?!verified in a worktree|question in the last|batch verified)",
    r"jobs/test_faults\.py",
    r"memory/test_real_codex\.py",
    r"projects/test_real_projects\.py",
    r"run/test_chaos\.py",
    r"run/test_control\.py::test_twenty_runs",
    r"run/test_(no_work_lost|stale_audit|what_lands)\.py",
    r"run/test_supervision\.py::test_a_stop_leaves_no_descendant_however_it_hides\[[12]\]",
    r"test_package\.py.*\[git_url\]",
)


def is_slow(test_id):
    return any(re.search(pattern, test_id) for pattern in _PATTERNS)
