"""Running the server: its socket, its background threads and its shutdown."""

import contextlib
import errno
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from types import FrameType

import uvicorn

from hi_codex.channels import known_secrets
from hi_codex.config.load import Settings
from hi_codex.control.access import Access
from hi_codex.control.app import create_app
from hi_codex.control.catalog import Catalog
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Masker
from hi_codex.records.server_files import announce, only_server

_TICK_SECONDS = 0.5
_GRACE_SECONDS = 5

_log = logging.getLogger(__name__)


def run_server(
    settings: Settings, ready: Callable[[str, str], None], report: Callable[[str], None]
) -> None:
    """Serve until SIGINT or SIGTERM. `ready` gets the local address, and the one for links."""
    config, closing = settings.config, threading.Event()
    access = Access.of(config.server)
    mask = Masker({*known_secrets(settings), access.token})
    logging.basicConfig(level=logging.WARNING, handlers=[_Reporter(lambda s: report(mask(s)))])
    with only_server(), _listening(config.server.host, config.server.port) as listener:
        local = _url_of(listener)
        base, catalog = access.public_origin or local, Catalog()
        tasks, routes = [catalog.sweep], []
        if any((config.slack.bot_token, config.slack.app_token, config.slack.signing_secret)):
            from hi_codex.control.slack.app import SlackApp

            slack = SlackApp(config.slack, catalog, mask, base)
            tasks, routes = [*tasks, *slack.tasks], slack.routes
        server = _ClosingServer(create_app(access, catalog, mask, closing, routes), closing)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)  # uvicorn raises it again once it is done
        announce(base)
        ready(local, base)
        for task in tasks:
            threading.Thread(target=_repeat, args=(task, closing), daemon=True).start()
        server.run([listener])


class _ClosingServer(uvicorn.Server):
    def __init__(self, app: Callable[..., object], closing: threading.Event) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # a signed link is a secret, and is in the path
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._closing = closing

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._closing.set()
        super().handle_exit(sig, frame)


class _Reporter(logging.Handler):
    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self._report = report
        self._last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (text := self.format(record)) != self._last:  # an outage is reported once
            self._last = text
            self._report(text)


def _repeat(task: Callable[[], None], closing: threading.Event) -> None:
    while not closing.wait(_TICK_SECONDS):
        try:
            task()
        except Exception:  # the next round may go better, and the dashboard does not depend on it
            if not closing.is_set():
                _log.exception("A background task failed.")


@contextlib.contextmanager
def _listening(host: str, port: int) -> Iterator[socket.socket]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None)
        if number in (errno.EADDRINUSE, errno.EACCES):
            problem = "is in use" if number == errno.EADDRINUSE else "needs more rights"
            raise HiCodexError(f"Port {port} {problem}. Choose another with --port.") from None
        raise HiCodexError(
            f'Cannot listen on "{host}". Give --host an address of this machine, such as 127.0.0.1.'
        ) from None
    with listener:
        # asyncio does this only for its own sockets. Without it each answer waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    if address.is_unspecified:
        host = "::1" if address.version == 6 else "127.0.0.1"
    return f"http://[{host}]:{port}" if address.version == 6 else f"http://{host}:{port}"
