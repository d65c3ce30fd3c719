"""The tests that the default command leaves out, so that it stays quick.

`pytest -m slow` runs them, as CI does. Each is a long scenario or a rarer case, fetches a published
project, or repeats a test on another version of Codex. A unit test is never left out.
"""

import re

_PATTERNS = (
    r"\[(.*-)?(oldest|latest|old_codex|latest_codex)(-.*)?\]",
    r"batch/test_(night|recipes|report_command|setbacks)\.py",
    r"cli/test_planted_files\.py",
    r"commits/test_",
    r"control/test_(batch_pages|night)\.py",
    r"github/test_nights\.py",
    r"handoff/test_hook\.py::test_a_session_joins.*\[(?!yes)",
    r"handoff/test_plain_codex\.py",
    r"integrate/test_auto_summary_sessions\.py",
    r"jobs/test_agreement\.py.*\[(?!verified in a worktree|batch verified)",
    r"jobs/test_faults\.py",
    r"memory/test_real_codex\.py",
    r"projects/test_real_",
    r"release/test_(stored_work|upgrade)\.py",
    r"run/test_(chaos|hardships|misbehaving_machine|no_work_lost|stale_audit|what_lands)\.py",
    r"test_guide\.py.*\[guide",
    r"test_package\.py",
    r"_on_a_published_project",
)
# In these files, the default command runs only the tests whose names begin so after `test_`.
_MAIN_CASES = {
    "batch/test_batches.py": ("a_dry_run", "a_sign_in_fault", "work_that_breaks"),
    "cli/test_review.py": ("a_run_is_shown", "a_pull_request"),
    "cli/test_terminal.py": ("a_conversation", "ctrl_c_interrupts", "attach", "a_change_is"),
    "control/test_api.py": ("a_run_is_followed", "the_list_is_paged"),
    "control/test_browser.py": ("a_stuck_run",),
    "control/test_slack.py": ("a_run_is_steered", "a_question", "signed_http"),
    "run/test_audit.py": ("what_is_left", "a_plain_run", "a_task_that", "the_reviewer"),
    "run/test_confinement.py": ("a_check_cannot", "ordinary_tests", "our_secrets", "a_variable"),
    "run/test_control.py": ("a_detached_run_is", "send_resumes", "retry_cuts", "runs_are_listed"),
    "run/test_guarding.py": ("a_rewritten", "protected_files", "severe_findings", "a_worktree"),
    "run/test_questions.py": ("a_question_stops", "the_agent_is_told", "an_assumption"),
    "run/test_relay.py": ("a_run_relays", "output_that", "a_compaction"),
    "run/test_resume.py": ("a_followup", "with_nothing", "an_outside", "two_super", "each_piped"),
    "run/test_supervision.py": ("a_goal_ends", "json", "flags", "a_fault_that", "silence"),
    "run/test_unattended.py": ("a_check_that_fails", "a_loop", "each_bound", "patience"),
    "run/test_unfinished.py": ("a_subagents_tokens", "a_sleep", "a_safety_stop"),
}
_LONGEST = re.compile(r"test_(package|chaos)\.py|projects/test_real_|test_whatever_is_verified")


def is_longest(test_id):
    return bool(_LONGEST.search(test_id))


def is_slow(test_id):
    file, _, name = test_id.removeprefix("tests/").partition("::test_")
    is_main_case = name.startswith(_MAIN_CASES.get(file, ""))
    return not is_main_case or any(re.search(pattern, test_id) for pattern in _PATTERNS)
