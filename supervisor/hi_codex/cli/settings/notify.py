"""`notify-test`: sending one notice to each channel, at once."""

import uuid
from collections.abc import Collection
from typing import Literal

import anyio
import msgspec
import typer

from hi_codex import channels
from hi_codex.cli.options import AsJson, ConfigFile, Directory, trusted_settings
from hi_codex.cli.output import say, say_json, tell, warn
from hi_codex.clock import now
from hi_codex.config.load import Settings, user_file
from hi_codex.times import timestamp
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
    trials = anyio.run(send_test, trusted_settings(directory, file))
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


async def send_test(settings: Settings) -> list[Trial]:
    notice = Notification(
        id=str(uuid.uuid4()),
        type="notify.test",
        time=timestamp(now()),
        title="hi-codex can reach you",
        message="This is a test notice.",
        run={},
    )
    return await send_now(settings, notice)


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
