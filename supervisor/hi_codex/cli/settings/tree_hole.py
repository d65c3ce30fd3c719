"""`install`: saving Tree Hole's credentials."""

import os
import re
from typing import Annotated

import msgspec
import typer

from hi_codex import channels
from hi_codex.cli.options import read_settings
from hi_codex.cli.output import on_terminal, say, warn
from hi_codex.config.keys import Url
from hi_codex.config.load import user_file
from hi_codex.errors import HiCodexError
from hi_codex.integrate.auto_summary.setup import tree_hole_switch


def install(
    base_url: Annotated[str, typer.Option(metavar="URL", help="Give Tree Hole's address.")],
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help=f"Give the key. To keep it out of your shell's history, set "
            f"${channels.API_KEY_VARIABLE} instead, or leave it out to be asked.",
        ),
    ] = None,
) -> None:
    """Save Tree Hole's credentials. Nothing is posted until notify.treeHole is true."""
    base_url = _checked_base_url(base_url)
    credentials = channels.Credentials(base_url=base_url, api_key=_checked_key(api_key))
    channels.save_tree_hole_credentials(credentials)
    say(f"Saved Tree Hole's credentials in {channels.credentials_path()}.")
    if re.match(r"http://(?!(localhost|127\.0\.0\.1|\[::1\])(:|/|$))", base_url):
        warn("The address is http://, so the key and summaries will travel unencrypted.")
    try:
        posting = read_settings(None, None).config.notify.tree_hole
    except HiCodexError as error:  # the credentials are saved all the same
        warn(str(error))
        return
    if posting:
        say("notify.treeHole is on here, so summaries will be posted. Try `hi-codex notify-test`.")
    elif tree_hole_switch():
        say("Nothing is posted yet. Run `hi-codex setup` to turn Tree Hole on.")
    else:  # the file is read-only, or the user has turned the setting off since `setup`
        say(f"Nothing is posted until notify.treeHole is true in {user_file()}.")


def _checked_base_url(text: str) -> str:
    base_url = text.strip().rstrip("/").removesuffix("/api/tree-hole-posts")
    try:
        if not re.search(r"[?#]|//[^/]*@", base_url) and base_url.isprintable():
            return str(msgspec.convert(base_url, Url))
    except msgspec.ValidationError:
        pass
    raise HiCodexError(
        "--base-url must be an address such as https://tree-hole.example.com, "
        "with no user name or query. Nothing was saved."
    )


def _checked_key(given: str | None) -> str:
    key = given if given is not None else os.environ.get(channels.API_KEY_VARIABLE, "")
    if given is None and not key and on_terminal():
        key = typer.prompt("Tree Hole's API key", hide_input=True, err=True)
    if not key.strip():
        raise HiCodexError(
            f"Tree Hole needs an API key. Set {channels.API_KEY_VARIABLE}, or pass --api-key."
        )
    if not re.fullmatch(r"[!-~]+", key.strip()):
        raise HiCodexError("The API key has a space or a character outside ASCII. Copy it again.")
    return key.strip()
