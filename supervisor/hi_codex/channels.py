"""From settings to notification channels, and the secrets that go with them."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from hi_codex.config.keys import without_secret
from hi_codex.config.load import KEYS, Settings
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import DamagedFileError, read_optional_json, write_json
from hi_codex.masking.env_files import env_files, secret_variables, stamps_of, usual_env_files
from hi_codex.masking.fingerprints import former_secrets
from hi_codex.masking.masker import Mask, Masker
from hi_codex.masking.variables import KnownSecret, is_strong, is_surely_secret, secrets_in_variable
from hi_codex.paths import config_dir, repository_root, server_dir, state_dir
from hi_codex_notifiers import Audience, Channel, Dispatcher, apprise, desktop
from hi_codex_notifiers.channel import SetupError
from hi_codex_notifiers.desktop import Desktop
from hi_codex_notifiers.plugins import Plugin
from hi_codex_notifiers.slack import SlackWebhook
from hi_codex_notifiers.tree_hole import TreeHole
from hi_codex_notifiers.webhook import Webhook

API_KEY_VARIABLE = "TREE_HOLE_API_KEY"
_INSTALL = "Run `hi-codex install --base-url URL`."
_RECHECK_SECONDS = 1
_MOST_WATCHED = 100  # `.env` files
_ENVIRONMENT = "the environment"
_FOR_PEOPLE = "notices that need a person, and summaries"


class Credentials(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    format: int = FORMAT
    base_url: str
    api_key: str


class Route(NamedTuple):
    """A channel that the settings ask for. `open` raises `SetupError` if it cannot be had."""

    name: str
    description: str
    open: Callable[[], Channel]


def outbox_path() -> Path:
    return state_dir() / "outbox.sqlite3"


def credentials_path() -> Path:
    return config_dir() / "tree-hole.json"


def tree_hole_credentials() -> Credentials | None:
    return read_optional_json(credentials_path(), Credentials, remedy=_INSTALL)


def save_tree_hole_credentials(credentials: Credentials) -> None:
    with contextlib.suppress(DamagedFileError):
        tree_hole_credentials()  # refuses to overwrite a newer format
    write_json(credentials_path(), credentials)


def known_secrets(settings: Settings) -> set[str]:
    """Return hi-codex's own secrets, with those in settings that another source overrides."""
    return settings.secrets | {secret.value for secret in _stored_secrets()}


class _ProjectMasker:
    """A masker that reads the project's `.env` files again when they change."""

    def __init__(self, settings: Settings) -> None:
        self._workspace, self._root = settings.workspace, _project_root(settings)
        self._own, self._lock = known_secrets(settings), threading.RLock()
        self._checked_at = time.monotonic()
        self._read()

    def __call__(self, text: str) -> str:
        with self._lock:
            if time.monotonic() - self._checked_at >= _RECHECK_SECONDS:
                self._checked_at = time.monotonic()
                if stamps_of(self._stamps) != self._stamps:
                    self._read()
        return self._mask(text)

    def _read(self) -> None:
        files = list(env_files(self._workspace, self._root))
        # The stamps are taken first, so that a change during the reading is noticed next time.
        self._stamps = stamps_of(
            [*files[:_MOST_WATCHED], *usual_env_files(self._workspace, self._root)]
        )
        variables = secret_variables(files, self._root)
        values = {secret for variable in variables for secret in variable.secrets}
        self._mask = Masker(self._own, values, former_secrets(self._root, values))


def masker(settings: Settings) -> Mask:
    return _ProjectMasker(settings)


def sure_secrets(settings: Settings) -> list[KnownSecret]:
    """Return the values that are surely secrets, from `.env` files, settings and the environment.

    Each value comes once. Words, weak passwords and keys that are meant for browsers are left out.
    """
    root = _project_root(settings)
    found = [
        KnownSecret(secret, variable.name, str(variable.file))
        for variable in secret_variables(env_files(settings.workspace, root), root)
        for secret in sorted(variable.secrets)
        if is_surely_secret(secret, variable.name, variable.value)
    ]
    own = (*_configured_secrets(settings), *_stored_secrets())
    found += [secret for secret in own if is_strong(secret.value)]
    found += [
        KnownSecret(secret, name, _ENVIRONMENT)
        for name, value in os.environ.items()
        for secret in secrets_in_variable(name, value)
        if is_surely_secret(secret, name, value)
    ]
    return sorted({secret.value: secret for secret in reversed(found)}.values())


def routes(settings: Settings) -> list[Route]:
    plugins = dict.fromkeys(settings.config.notify.plugins)
    return [
        *_built_in(settings),
        *(Route(name, "whatever the plugin asks for", partial(Plugin, name)) for name in plugins),
    ]


def absence_of(route: Route) -> str | None:
    """Say why a channel does not exist here, like the desktop on a server. Nothing is sent."""
    return desktop.absence() if route.open is Desktop else None


def reaches_user(settings: Settings) -> bool:
    """Return whether some channel could say that a run has ended. Nothing is sent."""
    for route in reversed(routes(settings)):  # the desktop comes last, as it is slow to ask
        with contextlib.suppress(SetupError):
            if route.open().audience is not Audience.JOURNAL and not absence_of(route):
                return True
    return False


def describe_channels(settings: Settings) -> list[str]:
    """Say what is sent where, without showing a secret or loading a plugin."""
    return [f"{route.name}: {route.description}" for route in routes(settings)]


def open_dispatcher(
    settings: Settings,
    mask: Callable[[str], str],
    report: Callable[[str], None],
    extra: Sequence[Channel] = (),
) -> Dispatcher:
    """Open the configured channels. One that cannot be set up is reported and left out."""
    channels = list(extra)
    for route in _built_in(settings):
        try:
            channels.append(route.open())
        except SetupError as error:
            report(str(error))
    return Dispatcher(channels, outbox_path(), mask, report, plugins=settings.config.notify.plugins)


def _project_root(settings: Settings) -> Path:
    return repository_root(settings.workspace) or settings.workspace


def _configured_secrets(settings: Settings) -> Iterator[KnownSecret]:
    for name, key in KEYS.items():
        if key.secret and (given := settings.value(key)):
            source = settings.sources.get(name, "options")
            for value in [given] if isinstance(given, str) else given:
                yield KnownSecret(value, name, _ENVIRONMENT if source[0] == "$" else source)


def _stored_secrets() -> Iterator[KnownSecret]:
    if credentials := _usable_credentials():
        yield KnownSecret(credentials.api_key, "apiKey", str(credentials_path()))
    for name in ("token", "signing-key"):
        with contextlib.suppress(OSError):
            file = server_dir() / name
            yield KnownSecret(file.read_text("utf-8-sig", "replace").strip(), name, str(file))


def _built_in(settings: Settings) -> Iterator[Route]:
    notify = settings.config.notify
    if notify.desktop:
        yield Route(Desktop.name, f"{_FOR_PEOPLE}, on this machine", Desktop)
    if url := notify.slack_webhook_url:
        yield Route(
            SlackWebhook.name,
            f"{_FOR_PEOPLE}, to {without_secret(url)}",
            partial(SlackWebhook, url),
        )
    if url := notify.webhook_url:
        signed = "signed" if notify.webhook_secret else "unsigned"
        description = f"every notification, {signed}, to {without_secret(url)}"
        yield Route(Webhook.name, description, partial(Webhook, url, notify.webhook_secret))
    if notify.tree_hole:
        saved = _usable_credentials()
        place = f"to {without_secret(saved.base_url)}" if saved else "once it has credentials"
        yield Route(TreeHole.name, f"summaries, {place}", _open_tree_hole)
    for url in dict.fromkeys(notify.apprise):
        description = f"{_FOR_PEOPLE}, to {without_secret(url)}"
        yield Route(apprise.name_for(url), description, partial(apprise.Apprise, url))


def _open_tree_hole() -> TreeHole:
    try:
        credentials = tree_hole_credentials()
    except (HiCodexError, OSError) as error:
        raise SetupError(str(error)) from None
    if not credentials:
        raise SetupError(f"notify.treeHole is on, but Tree Hole has no credentials. {_INSTALL}")
    return TreeHole(credentials.base_url, credentials.api_key)


def _usable_credentials() -> Credentials | None:
    """Ignore a damaged file here. `_open_tree_hole` reports it to those who post."""
    with contextlib.suppress(HiCodexError, OSError):
        return tree_hole_credentials()
    return None
