"""What a failed attempt means. Only Codex's own errors are classified, never the agent's words."""

import contextlib
import json
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from hi_codex.codex.events import TurnFailed
from hi_codex.process.keeper import Exit


class FaultClass(StrEnum):
    PASSING = "passing"
    USAGE_LIMIT = "usage_limit"
    RESERVE = "reserve"  # the part of a usage window that the user keeps has been reached
    CONTEXT = "context"
    LOST_SESSION = "lost_session"
    SIGN_IN = "sign_in"
    BILLING = "billing"
    SET_UP = "set_up"
    SAFETY = "safety"
    FINAL = "final"
    TOKEN_RACE = "token_race"  # another Codex refreshed the same sign-in first
    UNKNOWN = "unknown"


# The rest of hi-codex treats classes by these groups. One in no group just ends its run.
LIMITS = (FaultClass.USAGE_LIMIT, FaultClass.RESERVE)  # they last until a usage window resets
REFUSALS = (FaultClass.SAFETY, FaultClass.FINAL)  # the same request would be refused again
OF_SESSION = (FaultClass.CONTEXT, FaultClass.UNKNOWN)  # a fresh session may be free of them
OF_EVERY_RUN = (*LIMITS, FaultClass.SIGN_IN, FaultClass.BILLING, FaultClass.SET_UP)


@dataclass(frozen=True)
class Fault:
    kind: FaultClass
    message: str
    remedy: str = ""
    retry_at: float | None = None  # when the service says to come back, as an epoch
    of_one_model: bool = False  # so another model could do the work now
    of_compaction: bool = False  # Codex met it while compacting the context
    of_work: bool = False  # Codex crashed, or its work stalled or gave nothing

    @property
    def is_outage(self) -> bool:
        return self.kind is FaultClass.PASSING and not (self.of_work or self.of_compaction)


_SIGN_IN = "Run `codex login`, or check your provider's API key."
_BILLING = "Add credit or raise the spending limit of the account."
_MODEL = "Check the model's name (-m) and the provider's base_url."
_CODEX_SET_UP = "Correct Codex's flags or its config.toml; `hi-codex doctor` may help."
_SAFETY = "The provider stopped this work on safety grounds, so hi-codex did not try again."
_FINAL = "Trying again cannot mend this. Change the request, or start a new run."
_NETWORK = "The network or the region is blocked. Check your VPN or proxy."

# By the rollout's `codex_error_info`. A code that is not here says too little.
_CODES: dict[str, tuple[FaultClass, str]] = {
    code: (kind, remedy)
    for codes, kind, remedy in (
        ("cyber_policy bio_policy misalignment_policy_violation", FaultClass.SAFETY, _SAFETY),
        ("inference_hook_denied invalid_prompt", FaultClass.SAFETY, _SAFETY),
        ("api_key_spend_limit_exceeded project_spend_limit_exceeded", FaultClass.BILLING, _BILLING),
        ("organization_spend_limit_exceeded", FaultClass.BILLING, _BILLING),
        ("session_budget_exceeded too_many_denials", FaultClass.FINAL, _FINAL),
        ("policy_capacity_unavailable server_overloaded flex_unavailable", FaultClass.PASSING, ""),
        ("internal_server_error rate_limit_exceeded", FaultClass.PASSING, ""),
        ("context_window_exceeded", FaultClass.CONTEXT, ""),
        ("model_not_found", FaultClass.SET_UP, _MODEL),
    )
    for code in codes.split()
}

# The first match wins: a limit's message also advertises plans, and a 5xx can quote anything.
_RULES: tuple[tuple[str, FaultClass, str], ...] = (
    (r"reason: content_filter", FaultClass.SAFETY, _SAFETY),
    (r"exceeds the available context size|exceed_context_size_error", FaultClass.CONTEXT, ""),
    (r"status:? (5\d\d|408)\b", FaultClass.PASSING, ""),
    (r"hit your usage limit|usage_limit_reached", FaultClass.USAGE_LIMIT, ""),
    (r"ran out of room|context.length.exceeded|exceeds the context window", FaultClass.CONTEXT, ""),
    (r"blocked by cloudflare", FaultClass.PASSING, _NETWORK),
    (r"refresh.token.(was already used|reused)", FaultClass.TOKEN_RACE, _SIGN_IN),
    (r"routing discovery failed|failed to load cloud config bundle", FaultClass.PASSING, ""),
    (r"status:? 40[13]\b|token could not be refreshed|not logged in", FaultClass.SIGN_IN, _SIGN_IN),
    (r"missing environment variable", FaultClass.SIGN_IN, "Set that variable."),
    (r"quota exceeded|insufficient_quota|out of credits|spend cap", FaultClass.BILLING, _BILLING),
    (r"status:? 402\b|upgrade to plus|spend limit", FaultClass.BILLING, _BILLING),
    (r"status:? 404\b|model.{0,200}(does not exist|is not supported)", FaultClass.SET_UP, _MODEL),
    (r"model_not_found|unsupported value", FaultClass.SET_UP, _MODEL),
    (r"requires a newer version of codex", FaultClass.SET_UP, "Upgrade Codex."),
    (r"(session|thread) \S+ is archived", FaultClass.SET_UP, "Run `codex unarchive` on it."),
    (r"invalid image|not represent a valid image", FaultClass.FINAL, _FINAL),
    (r"no rollout found for thread", FaultClass.LOST_SESSION, ""),
    (r"already has an active writer", FaultClass.UNKNOWN, "Close the Codex that has it open."),
    (r"not inside a trusted directory", FaultClass.SET_UP, "Run `git init` there."),
    (r"error (loading|parsing) .{0,40}(config|override)", FaultClass.SET_UP, _CODEX_SET_UP),
    (r"input exceeds the maximum length", FaultClass.SET_UP, "Put the text in a file instead."),
    (r"status:? 429\b|rate.limit|high demand|at capacity|overloaded", FaultClass.PASSING, ""),
    (r"stream disconnected|connection (failed|reset|refused)|timed out", FaultClass.PASSING, ""),
    (r"transport error|capacity (is )?unavailable|error sending request", FaultClass.PASSING, ""),
)
_LOG_LINE = re.compile(r"^\d{4}-\d\d-\d\dT\S+ +[A-Z]+ .*$|^WARNING: .*(\n- .*)*", re.MULTILINE)
_OF_ONE_MODEL = re.compile(r"at capacity|usage limit for ")
_GONE = re.compile(r"ENOENT|MODULE_NOT_FOUND|Missing optional dependency")  # from npm's shim
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_JUST_PASSED = timedelta(hours=1)


def classify_failure(failure: TurnFailed, now: float, full_until: float | None = None) -> Fault:
    """Classify a failed turn. `full_until` is when a full usage window resets, if one is full."""
    fault = _classify_failure(failure, now, full_until)
    waits = fault.kind in (FaultClass.PASSING, FaultClass.USAGE_LIMIT)
    of_one_model = waits and bool(_OF_ONE_MODEL.search(fault.message))
    fault = replace(fault, of_one_model=of_one_model, of_compaction="compact" in failure.message)
    return replace(fault, message=in_words(fault.message))


def in_words(message: str) -> str:
    """Put the message of a provider's JSON error in the place of that JSON, which Codex quotes."""
    before, brace, rest = message.partition("{")
    try:
        body, end = json.JSONDecoder().raw_decode(brace + rest)
    except (ValueError, RecursionError):
        return message
    while isinstance(body, dict):
        body = next((body[key] for key in ("message", "error", "detail") if body.get(key)), None)
    if not (isinstance(body, str) and body.strip()):
        return message
    words = body.strip().encode(errors="replace").decode()  # JSON can spell half a character
    return before + in_words(words) + (brace + rest)[end:]  # a proxy quotes JSON in JSON


def _classify_failure(failure: TurnFailed, now: float, full_until: float | None) -> Fault:
    message = failure.message or failure.code
    if failure.code in _CODES:
        kind, remedy = _CODES[failure.code]
        return Fault(kind, message, remedy, _stated_time(message, now))
    fault = classify(message, now)
    if fault.kind is FaultClass.UNKNOWN and not fault.remedy:
        if failure.code == "usage_limit_exceeded":
            fault = replace(fault, kind=FaultClass.USAGE_LIMIT)
        elif failure.code == "unauthorized":
            fault = replace(fault, kind=FaultClass.SIGN_IN, remedy=_SIGN_IN)
        elif failure.status:
            fault = replace(classify(f"status {failure.status}", now), message=fault.message)
    # A team that has used up a window is told that it is out of credits.
    is_limit = fault.kind is FaultClass.USAGE_LIMIT or "out of credits" in message
    if is_limit and full_until is not None:
        reset = full_until if full_until > now else fault.retry_at
        return Fault(FaultClass.USAGE_LIMIT, message, retry_at=reset)
    return fault


def classify(message: str, now: float) -> Fault:
    """Classify a fault by its message alone."""
    for pattern, kind, remedy in _RULES:
        if re.search(pattern, message, re.IGNORECASE):
            return Fault(kind, message, remedy, _stated_time(message, now))
    return Fault(FaultClass.UNKNOWN, message or "The turn failed with no message.")


def classify_exit(
    ended: Exit, *, session_started: bool, now: float, has_run: bool = False
) -> Fault:
    """Classify an exit that left the turn unreported. `has_run` means Codex started before."""
    if ended.code is None or ended.code < 0:
        how = f"by signal {-ended.code}" if ended.code else "along with its keeper"
        return Fault(FaultClass.PASSING, f"Codex was killed {how}.", of_work=True)
    if has_run and not session_started and (ended.code in (126, 127) or _GONE.search(ended.stderr)):
        problem = "Codex could not be started. It may be in the middle of an upgrade."
        return Fault(FaultClass.PASSING, f"{problem} {ended.stderr}")
    # Its log quotes tools and MCP servers, whose errors are not the reason for the exit.
    last_words = _LOG_LINE.sub("", ended.stderr).strip()
    fault = classify(f"Codex exited with code {ended.code}. {last_words}".strip(), now)
    fault = replace(fault, message=in_words(fault.message), of_compaction="compact" in last_words)
    if fault.kind is not FaultClass.UNKNOWN or fault.remedy:
        return fault
    if not session_started and ended.code in (2, 126, 127):
        return Fault(FaultClass.SET_UP, fault.message, _CODEX_SET_UP)
    if not session_started and ended.code == 1 and last_words:
        return fault
    return replace(fault, kind=FaultClass.PASSING, of_work=True)


def _stated_time(message: str, now: float) -> float | None:
    if delay := re.search(r"try again in ((?:\d{1,9}(?:\.\d+)? ?[a-z]+,? ?)+)", message, re.I):
        parts = re.findall(r"([\d.]+) ?(ms|[dhms])", delay[1].lower().replace("millis", "ms"))
        return now + sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
    clock = r"(\d\d?):(\d\d)\s([AP])M"
    if stated := re.search(rf"again at (?:(\w{{3}}) (\d\d?)\w\w, (\d{{4}}) )?{clock}", message):
        month, day, year, hour, minute, half = stated.groups()
        present = datetime.fromtimestamp(now)
        with contextlib.suppress(ValueError):
            date = datetime.strptime(f"{month} {day} {year}", "%b %d %Y") if month else present
            hours = int(hour) % 12 + (12 if half == "P" else 0)
            moment = date.replace(hour=hours, minute=int(minute), second=0, microsecond=0)
            if not month:  # the nearest such time that has not long passed, across midnight too
                moment += timedelta(days=(present - _JUST_PASSED - moment).days + 1)
            return moment.timestamp()
    return None
