"""The settings of `hi-codex serve`."""

from typing import Annotated

import msgspec

from hi_codex.config.keys import Duration, Section, Url, Word, about

_Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]


def _credential(description: str, env: str) -> msgspec.Meta:
    return about(description, env=env, guard="always", secret=True)


class Server(Section, frozen=True):
    """These settings are for `hi-codex serve`, which runs the dashboard and the HTTP API."""

    host: Annotated[Word, about("The server listens on this address.", guard="always")] = (
        "127.0.0.1"
    )
    port: Annotated[
        _Port,
        about("The server listens on this port. With 0, it picks a free one.", guard="always"),
    ] = 7717
    token: Annotated[
        Word | None,
        _credential(
            "Clients must present this token. If it is not set, hi-codex generates one.",
            "HI_CODEX_TOKEN",
        ),
    ] = None
    public_url: Annotated[
        Url | None,
        about(
            "If you reach the server through a tunnel or a proxy, give its outside URL here. The "
            "links in notifications then use it.",
            guard="always",
        ),
    ] = None
    action_lifetime: Annotated[
        Duration,
        about(
            "The buttons and links in a notification stop working after this long.", guard="always"
        ),
    ] = "24h"


class Slack(Section, frozen=True):
    """These settings connect `hi-codex serve` to a Slack app, from which you can control runs."""

    bot_token: Annotated[
        Word | None,
        _credential(
            "The app posts with this bot token, which starts with `xoxb-`.",
            "HI_CODEX_SLACK_BOT_TOKEN",
        ),
    ] = None
    app_token: Annotated[
        Word | None,
        _credential(
            "With this app-level token, which starts with `xapp-`, the app connects to Slack in "
            "Socket Mode and needs no public URL.",
            "HI_CODEX_SLACK_APP_TOKEN",
        ),
    ] = None
    signing_secret: Annotated[
        Word | None,
        _credential(
            "If Slack calls the server over HTTP, its requests are verified with this signing "
            "secret.",
            "HI_CODEX_SLACK_SIGNING_SECRET",
        ),
    ] = None
    channel: Annotated[
        Word | None,
        about("The app posts about runs in the channel that has this id.", guard="always"),
    ] = None
    allowed_users: Annotated[
        tuple[Word, ...],
        about("Only the Slack members who have these ids may control runs.", guard="always"),
    ] = ()
    api_url: Annotated[Url, about("The app calls Slack's Web API at this URL.", guard="always")] = (
        "https://slack.com/api/"
    )
