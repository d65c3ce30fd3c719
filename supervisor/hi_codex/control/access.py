"""Who may ask the server what: the token, the cookie, and the names that it answers to."""

import hmac
import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from hi_codex.config.remote import Server
from hi_codex.errors import HiCodexError
from hi_codex.records import tickets
from hi_codex.records.server_files import stored_secret

COOKIE = "hi_codex_session"
SIGN_IN = "/sign-in"
SIGN_IN_SECONDS = 15 * 60
_SESSION_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Access:
    token: str
    host: str  # the one that is listened on
    public_origin: str | None

    @classmethod
    def of(cls, server: Server) -> "Access":
        public = _origin_of(server.public_url) if server.public_url else None
        return cls((server.token or stored_secret("token")).strip(), server.host, public)

    def answers_to(self, host_header: str) -> bool:
        """Refuse a host name that is not ours, which guards against DNS rebinding.

        The port may be any, since a tunnel can change it.
        """
        if not (parts := re.fullmatch(r"(?:\[(\w*:[\w:.]+)\]|([\w.-]+))(?::\d+)?", host_header)):
            return False
        name = (parts[1] or parts[2]).lower()
        if is_loopback(name) or name == self.host.lower():
            return True
        if _address(name):
            return not is_loopback(self.host) or name == self._public_name
        return name == self._public_name

    def is_own_origin(self, origin: str, host_header: str) -> bool:
        if urlsplit(f"//{host_header}").hostname == self._public_name:
            return origin == self.public_origin
        return origin in (self.public_origin, f"http://{host_header.lower()}")

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(), self.token.encode())

    def has_bearer(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(given)

    def session_of(self, request: Request) -> tickets.Ticket | None:
        """Return the ticket in the request's cookie, unless it has expired or been signed out."""
        ticket = tickets.genuine(request.cookies.get(COOKIE, ""), self._session)
        return ticket if ticket and not (ticket.expired or ticket.spent) else None

    def end_session(self, request: Request) -> None:
        """Spend the session's ticket, which voids every copy of the cookie."""
        if ticket := self.session_of(request):
            ticket.spend()

    def begin_session(self, request: Request, response: Response) -> None:
        """Set a session cookie. It is not the token, as browsers send cookies to every port."""
        self.end_session(request)  # or the cookie that this one replaces would outlive a sign-out
        public = self.public_origin or ""
        behind_tls = public.startswith("https:") and (
            request.url.hostname == self._public_name or request.headers.get("origin") == public
        )
        response.set_cookie(
            COOKIE,
            tickets.issue(self._session, _SESSION_SECONDS),
            max_age=_SESSION_SECONDS,
            httponly=True,
            samesite="lax",  # or a link from Slack would always arrive signed out
            secure=behind_tls,
        )

    @property
    def _session(self) -> str:
        return f"session {self.token}"  # so a new token signs every browser out

    @property
    def _public_name(self) -> str | None:
        return urlsplit(self.public_origin or "").hostname


def sign_in_link(base: str) -> str:
    """Make a link that expires soon and works once, since a service's output goes to a log."""
    return f"{base}{SIGN_IN}/{tickets.issue(SIGN_IN, SIGN_IN_SECONDS)}"


def is_loopback(name: str) -> bool:
    return name == "localhost" or bool((address := _address(name)) and address.is_loopback)


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _origin_of(url: str) -> str:
    """Write the URL's origin as a browser writes it in the Origin header."""
    parts = re.fullmatch(r"(https?)://(\[[0-9a-f:]+\]|[a-z0-9._-]+)(:\d{1,5})?/?", url.lower())
    if not parts:
        raise HiCodexError(
            "server.publicUrl must be a scheme and a host with nothing after them, such as "
            "https://codex.example.com. Give the server a host name or a port of its own."
        )
    scheme, host, port = parts.groups("")
    return f"{scheme}://{host}{'' if port == {'http': ':80', 'https': ':443'}[scheme] else port}"
