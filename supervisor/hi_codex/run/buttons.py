"""The buttons that a notification carries."""

from hi_codex.config import units
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.records.run_record import RunRecord
from hi_codex.records.server_files import server_url
from hi_codex.status.actions import verbs_for
from hi_codex_notifiers import Action


def buttons_for(record: RunRecord, settings: Settings) -> list[Action]:
    """Return the buttons that fit the run's state, or none if no server address is known."""
    server = settings.config.server
    try:
        # A running server knows best which names it answers to.
        if not (base := server_url() or server.public_url):
            return []
        from hi_codex.records.tickets import action_path, issue

        seconds = units.seconds(server.action_lifetime)
        paths = {verb: action_path(record.id, verb) for verb in verbs_for(record)}
        return [
            Action(verb.value, verb.title(), f"{base.rstrip('/')}{path}/{issue(path, seconds)}")
            for verb, path in paths.items()
        ]
    except (OSError, HiCodexError):
        return []  # the notice matters more than its buttons
