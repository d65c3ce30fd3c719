"""`serve`: the dashboard, the API and the Slack app."""

from pathlib import Path
from typing import Annotated

import typer

from hi_codex.cli.options import ConfigFile, Directory, with_trust
from hi_codex.cli.output import say, tell, warn
from hi_codex.config.load import load_settings
from hi_codex.errors import HiCodexError
from hi_codex.paths import server_dir
from hi_codex.records.server_files import server_url

_SHORTEST_SAFE_TOKEN = 16


def serve(
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Listen on this address, in place of 127.0.0.1."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            metavar="PORT",
            min=0,
            max=65535,
            help="Listen on this port, or on a free one with 0. The default is 7717.",
        ),
    ] = None,
    link: Annotated[
        bool, typer.Option("--link", help="Only print a sign-in link for the running server.")
    ] = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Serve a dashboard, an API and Slack's buttons for all of your runs."""
    from hi_codex.control.access import SIGN_IN_SECONDS, is_loopback, sign_in_link

    if link:
        if not (url := server_url()):
            raise HiCodexError("No server is running. Start one with `hi-codex serve`.")
        return say(sign_in_link(url))

    from hi_codex.control.server import run_server

    options = {"server.host": host, "server.port": port}
    flags = {name: value for name, value in options.items() if value is not None}
    settings = with_trust(lambda: load_settings(directory or Path.cwd(), file=config, flags=flags))
    server = settings.config.server
    if server.token and len(server.token) < _SHORTEST_SAFE_TOKEN:
        warn("The token is short enough to guess. Leave it unset, and a strong one is made.")
    if not is_loopback(server.host):
        warn(f"{server.host} is open to the network over plain HTTP. Put TLS in front of it.")

    def ready(local: str, public: str) -> None:
        say(f"Serving at {local}" + (f", and through {public}" if public != local else ""))
        say(f"Sign in: {sign_in_link(public)}")
        place = settings.sources["server.token"] if server.token else server_dir() / "token"
        tell(
            f"The link works once, within {SIGN_IN_SECONDS // 60} minutes; `hi-codex serve --link` "
            f"makes another.\nThe API's token is in {place}. Ctrl-C ends the server, and no run."
        )

    return run_server(settings, ready, warn)
