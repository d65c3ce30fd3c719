"""Slack's failures in words, and the wait before another try."""

import logging
import time

from slack_sdk.errors import SlackApiError

from hi_codex_notifiers.backoff import backoff

_LONGEST_WAIT_SECONDS = 60
_TOKENS = "Check slack.botToken (xoxb-…) and slack.appToken (xapp-…)."
_INVITE = "Give slack.channel the channel's id, and invite the app there with /invite."
_REMEDIES = {
    "invalid_auth": _TOKENS,
    "not_allowed_token_type": _TOKENS,
    "token_revoked": _TOKENS,
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "missing_scope": "Give the app the scopes in its manifest, and install it again.",
}

_log = logging.getLogger(__name__)


def code_of(error: Exception) -> str:
    if isinstance(error, SlackApiError):
        return str(error.response.get("error") or "an answer that is not Slack's")[:100]
    return str(error)


class RetryTimer:
    """A timer that waits longer after each failure in a row, and logs each kind once."""

    def __init__(self, task: str) -> None:
        self._task = task
        self.succeeded()

    @property
    def waiting(self) -> bool:
        return time.monotonic() < self._until

    def succeeded(self) -> None:
        self._failures, self._until, self._logged_code = 0, 0.0, ""

    def failed(self, error: Exception) -> None:
        self._failures += 1
        self._until = time.monotonic() + backoff(self._failures, 1, _LONGEST_WAIT_SECONDS)
        if (code := code_of(error)) != self._logged_code:
            self._logged_code = code
            remedy = _REMEDIES.get(code, "It will be tried again.")
            _log.warning("Cannot %s (%s). %s", self._task, code, remedy)
