"""The last step of `init`: making sure that a notice can reach the user."""

from dataclasses import replace
from urllib.parse import urlsplit

import anyio
import msgspec
import typer

from hi_codex.channels import reaches_user
from hi_codex.cli.output import confirm, say, tell, warn
from hi_codex.cli.settings.notify import no_channel_advice, send_test
from hi_codex.config.document import checked
from hi_codex.config.load import KEYS, Settings, user_file
from hi_codex.config.schema import Notify
from hi_codex.edits.settings_file import SettingsFile
from hi_codex.errors import HiCodexError

_QUESTION = "Paste a URL for Slack, a webhook or Apprise (hidden, Enter to skip)"


def offer_channel(settings: Settings, *, asks: bool, offers_test: bool) -> None:
    """Offer to test the channels, or to add one. Nothing is sent unless the user agrees."""
    if reaches_user(settings):
        if asks and offers_test and confirm("Send a test notice?", default=True):
            _is_delivered(settings)
        return
    if asks:
        tell("No channel reaches you here, so nothing would tell you when a run ends.")
    while asks and (url := _ask()):
        try:
            if _add(settings, url):
                return
        except HiCodexError as error:
            tell(str(error))
    warn(no_channel_advice())


def key_for(url: str) -> str:
    """Return the setting that takes a URL like this one."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "notify.webhookUrl"  # whose check says what is wrong
    if parts.scheme not in ("", "http", "https"):
        return "notify.apprise"
    is_slack = parts.hostname in ("hooks.slack.com", "hooks.slack-gov.com")
    return "notify.slackWebhookUrl" if is_slack else "notify.webhookUrl"


def _ask() -> str:
    return str(typer.prompt(_QUESTION, "", hide_input=True, show_default=False, err=True)).strip()


def _add(settings: Settings, url: str) -> bool:
    """Test the channel alone. If it works, save it in the user's own file, as it is a secret."""
    key, file = KEYS[key_for(url)], SettingsFile(user_file())
    if source := settings.sources.get(key.name):
        raise HiCodexError(f'{source} already sets "{key.name}". Change it there.')
    value = checked(key, [url] if key.name == "notify.apprise" else url, "That is not saved")
    alone = Notify(desktop=False, webhook_secret=settings.config.notify.webhook_secret)
    notify = msgspec.structs.replace(alone, **{key.attribute.partition(".")[2]: value})
    config = msgspec.structs.replace(settings.config, notify=notify)
    if not _is_delivered(replace(settings, config=config, secrets={*settings.secrets, url})):
        return False
    file.add({key.name: value})
    file.path.chmod(0o600)
    say(f"Saved {key.name} in {file.path}, for all your projects.")
    return True


def _is_delivered(settings: Settings) -> bool:
    trials = anyio.run(send_test, settings)
    for trial in trials:
        say(f"{trial.channel}  {trial.result}  {trial.detail}")
    return any(trial.result == "delivered" for trial in trials)
