"""`notify-test` and `install`."""

import os
import re
import uuid
from collections.abc import Collection
from typing import Annotated, Literal

import anyio
import msgspec
import typer

from hi_codex import channels
from hi_codex.cli.options import AsJson, ConfigFile, Directory, read_settings, trusted_settings
from hi_codex.cli.output import on_terminal, say, say_json, tell, warn
from hi_codex.clock import timestamp
from hi_codex.config.keys import Url
from hi_codex.config.load import Settings, user_file
from hi_codex.errors import HiCodexError
from hi_codex.integrate.auto_summary.setup import tree_hole_switch
from hi_codex_notifiers import Channel, Dispatcher, Notification
from hi_codex_notifiers.channel import AbsentError, Audience, SetupError, attempt
from hi_codex_notifiers.notification import masked


class Trial(msgspec.Struct):
    channel: str
    result: Literal["delivered", "skipped", "failed"]
    detail: str


def notify_test(
    directory: Directory = None, file: ConfigFile = None, as_json: AsJson = False
) -> None:
    """Send a test notice to each channel. Those that work also get their undelivered notices."""
    settings = trusted_settings(directory, file)
    notice = Notification(
        id=str(uuid.uuid4()),
        type="notify.test",
        time=timestamp(),
        title="hi-codex can reach you",
        message="This is a test, sent by `hi-codex notify-test`.",
        run={},
    )
    trials = anyio.run(send_now, settings, notice)
    if as_json:
        say_json(trials)
    else:
        width = max((len(trial.channel) for trial in trials), default=0)
        for trial in trials:
            say(f"{trial.channel:{width}}  {trial.result:9}  {trial.detail}")
    results = {trial.result for trial in trials}
    if results <= {"skipped"}:
        tell(no_channel_advice())
    raise typer.Exit(1 if "failed" in results else 0)


def no_channel_advice() -> str:
    return (
        "No channel reaches you here. Set CODEX_SLACK_WEBHOOK_URL or CODEX_WEBHOOK_URL, "
        f'or add a "notify" section to {user_file()}.'
    )


async def send_now(
    settings: Settings, notice: Notification, audiences: Collection[Audience] = tuple(Audience)
) -> list[Trial]:
    """Try each channel once, then send whatever the outbox holds for those that work."""
    mask, routes = channels.masker(settings), channels.routes(settings)
    trials: dict[int, Trial] = {}
    working: list[Channel] = []
    notice = masked(notice, mask)

    async def try_one(index: int, route: channels.Route) -> None:
        try:
            channel = route.open()
        except SetupError as problem:
            trials[index] = Trial(route.name, "failed", mask(str(problem)))
            return
        if channel.audience not in audiences:
            return
        if error := await attempt(channel, notice):
            absent = isinstance(error, AbsentError)
            trials[index] = Trial(route.name, "skipped" if absent else "failed", mask(str(error)))
        else:
            trials[index] = Trial(route.name, "delivered", route.description)
            working.append(channel)

    async with anyio.create_task_group() as group:
        for index, route in enumerate(routes):
            group.start_soon(try_one, index, route)
    async with Dispatcher(working, channels.outbox_path(), mask, warn):
        return [trials[index] for index in sorted(trials)]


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
