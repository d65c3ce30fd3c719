"""The one way to POST, and what each answer means for delivery.

It blocks, and is meant for `off_loop`: on the event loop a hung DNS lookup would hold up the exit.
"""

import contextlib
import functools
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hi_codex_notifiers.channel import DeliveryError, SetupError, UnreachableError
from hi_codex_notifiers.proxy import proxy_for

if TYPE_CHECKING:
    from ssl import SSLContext

    import httpx

CONNECT_SECONDS = 5
ANSWER_SECONDS = 20
LONGEST_RETRY_AFTER = 3600
_HINTS = {
    401: "the key was refused",
    403: "access was refused",
    404: "nothing is at that address",
    410: "the address is gone",
    413: "the body is too large",
    429: "too many requests",
}
_NO_CERTIFICATES = "SSL_CERT_FILE does not name a file of certificates. Correct it, or unset it."


class BodyRefusedError(DeliveryError):
    """The receiver is there and refused what it was sent, so another body may get through."""


def check_environment(channel: str, url: str) -> None:
    """Raise `SetupError` if a variable would make every request to `url` fail."""
    if (certificates := os.environ.get("SSL_CERT_FILE")) and not Path(certificates).exists():
        raise SetupError(f"The {channel} channel cannot be set up. {_NO_CERTIFICATES}")
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return  # which spares most launches a slow import
    from urllib.request import getproxies

    try:
        with contextlib.suppress(ValueError):  # a malformed address is reported when it is used
            proxy_for(url, getproxies())
    except SetupError as error:
        raise SetupError(f"The {channel} channel cannot be set up. {error}") from None


def post_json(url: str, body: object, headers: Mapping[str, str] | None = None) -> str:
    """POST JSON and return the answer's media type. Read no body, and follow no redirect."""
    import httpx
    from socksio import SOCKSError

    headers = {"content-type": "application/json", "user-agent": "hi-codex", **(headers or {})}
    try:
        content = msgspec.json.encode(body)
        with (
            _client_for(url) as client,
            client.stream("POST", url, content=content, headers=headers) as response,
        ):
            status, answer = response.status_code, response.headers
    except SetupError as error:  # the notice waits in the outbox until the setting is mended
        raise UnreachableError(str(error)) from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        raise DeliveryError("its address, its key or the proxy setting is malformed") from None
    except httpx.ProxyError:
        raise UnreachableError("the proxy refused the connection") from None
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise UnreachableError("its certificate is not trusted") from None
        raise UnreachableError("no connection") from None
    except httpx.TimeoutException:
        raise DeliveryError("no answer in time", retryable=True) from None
    except httpx.TransportError:
        raise DeliveryError("the connection broke", retryable=True) from None
    except SOCKSError:  # the one network error that httpx does not wrap in its own
        raise UnreachableError("the proxy did not answer as a SOCKS5 proxy does") from None
    if status >= 300:
        hint = "redirects are not followed" if status < 400 else _HINTS.get(status)
        problem = f"HTTP {status}: {hint}" if hint else f"HTTP {status}"
        if status in (408, 429) or status >= 500:
            wait = retry_after(answer.get("retry-after", ""))
            raise DeliveryError(problem, retryable=True, retry_after=wait)
        raise (BodyRefusedError if status in (400, 413) else DeliveryError)(problem)
    return str(answer.get("content-type", "")).partition(";")[0]


def retry_after(header: str) -> float | None:
    """Convert the header, which gives seconds or a date, to seconds from now."""
    from email.utils import parsedate_to_datetime

    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        seconds = float(header)
    else:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)


def _client_for(url: str) -> "httpx.Client":
    from urllib.request import getproxies

    import httpx

    proxy = None
    if address := proxy_for(url, getproxies()):
        is_secure = address.startswith("https:")
        proxy = httpx.Proxy(address, ssl_context=_certificates() if is_secure else None)
    timeout = httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
    return httpx.Client(proxy=proxy, trust_env=False, timeout=timeout, verify=_certificates())


@functools.cache
def _certificates() -> "SSLContext":
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError:
        raise SetupError(_NO_CERTIFICATES) from None
