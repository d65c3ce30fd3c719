"""A program written against the released library. It must run unchanged on every later release."""

import json

import anyio

import hi_codex
from hi_codex_notifiers import Action, Audience, Channel, DeliveryError, Dispatcher, Notification

PUBLIC = [Action, Channel, DeliveryError, Dispatcher, hi_codex.Run, hi_codex.RunRecord]


class Pager:
    name = "pager"
    audience = Audience.PEOPLE

    def __init__(self):
        self.told = []

    async def send(self, notification: Notification):
        self.told.append(notification.type)


async def main():
    try:
        async with hi_codex.supervise(" "):
            refused = False
    except hi_codex.HiCodexError:
        refused = True
    pager, commands = Pager(), []
    async with hi_codex.supervise(
        "write a.txt",
        directory=".",
        codex_args=["-s", "workspace-write"],
        settings={"until": "test -e a.txt", "budget": {"maxTime": "1h"}},
        config_file=None,
        notifiers=[pager],
    ) as run:
        async for event in run.events():
            if event.type == "command.finished":
                commands.append([event.title, event.data["exitCode"]])
        run.send("and now stop", now=True)
        run.stop()
        stopped = (await run.wait()).state
        run.retry()
        record = await run.wait()
    report = {
        "refused": refused,
        "commands": commands,
        "stopped": stopped is hi_codex.State.STOPPED,
        "told": sorted(set(pager.told)),
        "ending": [record.state, record.verified, record.exit_code, record.last_reply],
        "states": sorted(hi_codex.State),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    anyio.run(main)
