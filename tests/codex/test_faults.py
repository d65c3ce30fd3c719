from datetime import datetime

import pytest

from hi_codex.codex.events import TurnFailed
from hi_codex.codex.faults import FaultClass, classify, classify_exit, classify_failure
from hi_codex.process.keeper import Exit

NOW = datetime(2026, 12, 25, 15, 10, 30).timestamp()
LIMIT = "You’ve hit your usage limit. Upgrade to Plus to continue using Codex, or try again"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("stream disconnected before completion: stream closed", "passing"),
        ("Connection failed: error sending request", "passing"),
        ("unexpected status 502 Bad Gateway: Quota exceeded for upstream", "passing"),
        ("We’re currently experiencing high demand", "passing"),
        ("Selected model is at capacity. Please try a different model.", "passing"),
        ("Flex capacity unavailable", "passing"),
        ("Transport error: network error", "passing"),
        ("request timed out", "passing"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "passing"),
        ("Error running remote compact task: stream disconnected before completion", "passing"),
        (f"{LIMIT} later.", "usage_limit"),
        ("You've hit your usage limit.", "usage_limit"),
        (f"Error running remote compact task: {LIMIT} later.", "usage_limit"),
        ("Codex ran out of room in the model's context window.", "context"),
        ("unexpected status 401 Unauthorized", "sign_in"),
        ("unexpected status 403 Forbidden", "sign_in"),
        ("Missing environment variable: `MY_KEY`.", "sign_in"),
        ("Your access token could not be refreshed.", "sign_in"),
        ("Quota exceeded. Check your plan and billing details.", "billing"),
        ("Your workspace is out of credits.", "billing"),
        ("You hit your spend cap", "billing"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", "billing"),
        ("unexpected status 402 Payment Required", "billing"),
        ("unexpected status 404 Not Found", "set_up"),
        ("The model `gpt-9` does not exist", "set_up"),
        ("the moon is in the wrong phase", "unknown"),
        ("", "unknown"),
    ],
)
def test_a_failed_turn_is_classified_by_its_message(message, kind):
    fault = classify(message, NOW)
    assert fault.kind == kind
    assert fault.remedy or kind not in ("sign_in", "billing", "set_up")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("at 3:18 PM.", datetime(2026, 12, 25, 15, 18)),
        ("at 3:10 PM.", datetime(2026, 12, 25, 15, 10)),  # it has just passed, so it means now
        ("at 12:05 AM.", datetime(2026, 12, 26, 0, 5)),
        ("at Dec 28th, 2026 3:16 PM.", datetime(2026, 12, 28, 15, 16)),
        ("at Jan 1st, 2027 12:00 PM.", datetime(2027, 1, 1, 12, 0)),
        ("in 2 days 17 hours 14 minutes.", datetime(2026, 12, 28, 8, 24, 30)),
        ("in 11.5s.", datetime(2026, 12, 25, 15, 10, 41, 500_000)),
        ("in 1m30s.", datetime(2026, 12, 25, 15, 12)),
        ("in 250ms.", datetime(2026, 12, 25, 15, 10, 30, 250_000)),
    ],
)
def test_a_stated_time_is_read(words, expected):
    assert classify(f"{LIMIT} {words}", NOW).retry_at == expected.timestamp()


def test_a_time_just_before_midnight_is_not_tomorrows():
    after_midnight = datetime(2026, 12, 26, 0, 0, 5).timestamp()
    stated = classify(f"{LIMIT} at 11:59 PM.", after_midnight).retry_at
    assert stated == datetime(2026, 12, 25, 23, 59).timestamp()


@pytest.mark.parametrize("words", ["later.", "at Foo 99th, 2026 3:16 PM.", "at 3:99 PM."])
def test_no_time_is_made_up(words):
    assert classify(f"{LIMIT} {words}", NOW).retry_at is None


MCP_LOG = "2026-12-25T16:27:06.862780Z ERROR rmcp: unexpected status 401"


@pytest.mark.parametrize(
    ("ended", "started", "kind"),
    [
        (Exit(-9, "unexpected status 401"), True, FaultClass.PASSING),
        (Exit(1, MCP_LOG), True, FaultClass.PASSING),
        (Exit(0, ""), True, FaultClass.PASSING),
        (Exit(101, "thread 'main' panicked"), False, FaultClass.PASSING),
        (Exit(2, "error: unexpected argument '--nope' found"), False, FaultClass.SET_UP),
        (Exit(1, "Error loading config.toml: expected `=`"), False, FaultClass.SET_UP),
        (Exit(1, "Error: no rollout found for thread id 01"), False, FaultClass.LOST_SESSION),
        (Exit(1, "Error: something new"), False, FaultClass.UNKNOWN),
    ],
)
def test_an_exit_without_a_verdict_is_classified_by_its_last_words(ended, started, kind):
    assert classify_exit(ended, session_started=started, now=NOW).kind is kind


OUT_OF_CREDITS = "Your workspace is out of credits."


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (TurnFailed("rate limit, timed out", "cyber_policy"), "safety"),
        (TurnFailed("", "bio_policy"), "safety"),
        (TurnFailed("stream disconnected: Incomplete response, reason: content_filter"), "safety"),
        (TurnFailed("429", "project_spend_limit_exceeded"), "billing"),
        (TurnFailed("Quota exceeded.", "usage_limit_exceeded"), "billing"),
        (TurnFailed(OUT_OF_CREDITS, "usage_limit_exceeded"), "billing"),
        (TurnFailed("New words for a limit.", "usage_limit_exceeded"), "usage_limit"),
        (TurnFailed("Too many.", "too_many_denials"), "final"),
        (TurnFailed("Invalid image in your last message."), "final"),
        (TurnFailed("New words.", "server_overloaded"), "passing"),
        (TurnFailed("New words.", "http_connection_failed", 503), "passing"),
        (TurnFailed("nope", "model_not_found"), "set_up"),
        (TurnFailed("The 'x' model requires a newer version of Codex."), "set_up"),
        (TurnFailed("status 400: request exceeds the available context size", "other"), "context"),
        (TurnFailed("workspace routing discovery failed"), "passing"),
        (TurnFailed("Failed to load cloud config bundle"), "passing"),
        (
            TurnFailed(
                "token could not be refreshed: refresh token was already used", "unauthorized"
            ),
            "token_race",
        ),
    ],
)
def test_codexs_code_for_a_failure_outranks_its_message(failure, kind):
    assert classify_failure(failure, NOW).kind == kind


def test_a_teams_full_window_is_waited_for_but_a_spend_limit_is_not():
    team = classify_failure(TurnFailed(OUT_OF_CREDITS, "usage_limit_exceeded"), NOW, NOW + 60)
    assert (team.kind, team.retry_at) == ("usage_limit", NOW + 60)
    spent = TurnFailed(OUT_OF_CREDITS, "organization_spend_limit_exceeded")
    assert classify_failure(spent, NOW, NOW + 60).kind == "billing"


def test_a_cloudflare_block_does_not_advise_signing_in():
    fault = classify("unexpected status 403: Access blocked by Cloudflare.", NOW)
    assert "network" in fault.remedy and "login" not in fault.remedy


@pytest.mark.parametrize(
    ("message", "shown", "kind"),
    [
        ('{"error": {"message": "No.", "code": "model_not_found"}}', "No.", "set_up"),
        ('status 403: {"detail": "Go away"}, url: x', "status 403: Go away, url: x", "sign_in"),
        ('{\n "error": "{\\"error\\": {\\"message\\": \\"不行\\"}}"\n}', "不行", "unknown"),
        ('{"error": {"code": 7}}', '{"error": {"code": 7}}', "unknown"),
        (r'{"message": "half of \ud83d"}', "half of ?", "unknown"),
        ('a stray { and {"message": "cut', 'a stray { and {"message": "cut', "unknown"),
    ],
)
def test_a_providers_json_is_classified_whole_and_shown_as_its_message(message, shown, kind):
    fault = classify_failure(TurnFailed(message), NOW)
    assert (fault.message, fault.kind) == (shown, kind)
