"""The Slack app's connections: the Web API out, and Socket Mode or signed HTTP in."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.request import getproxies

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.builtin import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.config.remote import Slack
from hi_codex.control.catalog import Catalog
from hi_codex.control.slack.failures import RetryTimer
from hi_codex.control.slack.inbound import Inbound
from hi_codex.control.slack.mirror import Mirror
from hi_codex.control.wire import Refusal, as_json, form_of, json_in
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Mask
from hi_codex_notifiers.proxy import is_exempt

_log = logging.getLogger(__name__)


class SlackApp:
    """The app. The server repeats each of `tasks` on its own thread, and mounts `routes`."""

    def __init__(self, config: Slack, catalog: Catalog, mask: Mask, base_url: str) -> None:
        _check(config)
        self._config = config
        web = WebClient(config.bot_token, base_url=config.api_url.rstrip("/") + "/")
        web.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=3))
        mirror = Mirror(web, config, catalog, mask, base_url)
        self._inbound = Inbound(web, config, catalog, mask, mirror.run_of_thread)
        self.tasks: list[Callable[[], None]] = [mirror.catch_up]
        self.routes: list[Route] = []
        if config.signing_secret:
            self._verifier = SignatureVerifier(config.signing_secret)
            self.routes.append(Route("/slack/events", self._on_http, methods=["POST"]))
        if config.app_token:
            quiet = logging.getLogger(f"{__name__}.socket")
            quiet.setLevel(logging.CRITICAL)  # the SDK would log each failed reconnect
            # One worker, so that replies become turns in the order in which they were written.
            self._socket = SocketModeClient(config.app_token, quiet, web, concurrency=1)
            if is_exempt(config.api_url, getproxies()):  # the SDK's socket ignores NO_PROXY
                self._socket.proxy = None
            self._socket.socket_mode_request_listeners.append(self._on_envelope)
            self._retry = RetryTimer("connect to Slack")
            self.tasks.append(self._stay_connected)

    def _stay_connected(self) -> None:
        """Connect if need be. The SDK reconnects only after a first success, and says nothing."""
        if not (self._socket.is_connected() or self._retry.waiting):
            try:
                self._socket.connect_to_new_endpoint()
                if not self._socket.is_connected():
                    raise ConnectionError("its WebSocket did not open")
                self._retry.succeeded()
            except (SlackClientError, OSError) as error:
                self._retry.failed(error)

    def _on_envelope(self, client: BaseSocketModeClient, envelope: SocketModeRequest) -> None:
        self._inbound.accept(envelope.payload)
        client.send_socket_mode_response({"envelope_id": envelope.envelope_id})

    def _on_http(self, request: Request) -> Response:
        body = request.state.body
        if not self._verifier.is_valid_request(body.decode(errors="replace"), request.headers):
            problem = "The request is not signed with slack.signingSecret, or is too old."
            raise Refusal(HTTPStatus.FORBIDDEN, problem)
        is_json = request.headers.get("content-type", "").startswith("application/json")
        payload = json_in(body if is_json else form_of(request).get("payload", ""), dict[str, Any])
        if payload.get("type") == "url_verification":
            return as_json({"challenge": payload.get("challenge")})
        self._inbound.accept(payload)
        return Response()


def _check(config: Slack) -> None:
    needed = {
        "slack.botToken": config.bot_token,
        "slack.channel": config.channel,
        "slack.appToken (or slack.signingSecret)": config.app_token or config.signing_secret,
    }
    if missing := [name for name, value in needed.items() if not value]:
        raise HiCodexError(
            f"The Slack app also needs {' and '.join(missing)}. Set what is missing, or remove "
            "the app's credentials; `hi-codex config show` says where each comes from."
        )
    if not config.allowed_users:
        _log.warning("slack.allowedUsers is empty, so nobody can act from Slack.")
