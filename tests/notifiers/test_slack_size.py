import json

import pytest

from hi_codex_notifiers import Action
from hi_codex_notifiers.block_kit import message_for, without_blocks
from hi_codex_notifiers.channel import attempt
from hi_codex_notifiers.slack import SlackWebhook
from tests.notifiers.support import notice

pytestmark = pytest.mark.anyio
COMMAND = "hi-codex retry r1"
RETRY = Action("retry", "Retry", "https://example.invalid/retry")


@pytest.mark.parametrize("unit", ["word ", "&", "a < b\n", "字", '"\\', "```\n<>\n```\n", "- a\n"])
def test_the_blocks_fit_in_all_and_keep_the_command(unit):
    text = unit * (20_000 // len(unit))
    more = {"run": {"cwd": text}, "actions": [RETRY], "data": {"command": COMMAND}}
    message = message_for(notice(title=text, message=text, **more))
    blocks = json.dumps(message["blocks"], ensure_ascii=False)
    assert 8_000 < len(blocks) <= 12_000
    plain = without_blocks(message)["text"]
    assert len(plain) <= 4_000
    assert all(COMMAND in form and RETRY.url in form for form in (blocks, plain))


def test_buttons_leave_room_for_the_message():
    actions = [Action(f"a{n}", "Open", RETRY.url + "x" * 2000) for n in range(25)]
    blocks = json.dumps(message_for(notice(actions=actions))["blocks"])
    assert len(blocks) <= 12_000 and "All good." in blocks and '"a0"' in blocks


@pytest.mark.parametrize("status", [400, 413])
async def test_refused_blocks_are_sent_again_as_text_that_mentions_nobody(server, status):
    server.script = [status]
    await SlackWebhook(f"{server.url}/hook").send(
        notice(message="<!here> @channel", actions=[RETRY])
    )
    [body] = server.bodies()
    assert "blocks" not in body and body["unfurl_links"] is False
    lines = ["Done", "&lt;!here&gt; @\u200bchannel", f"Retry: {RETRY.url}", "run.completed"]
    assert body["text"].splitlines() == lines


@pytest.mark.parametrize("answers", [[404], [400, 400]])
async def test_what_text_cannot_mend_is_final(server, answers):
    server.script = list(answers)
    assert not (await attempt(SlackWebhook(server.url), notice())).retryable
    assert [post.status for post in server.posts] == answers
