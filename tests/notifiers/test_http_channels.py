import base64
import json
import time
from email.utils import formatdate

import msgspec
import pytest
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from hi_codex_notifiers import Action, Audience
from hi_codex_notifiers.apprise import Apprise
from hi_codex_notifiers.channel import SetupError, attempt
from hi_codex_notifiers.http import retry_after
from hi_codex_notifiers.slack import SlackWebhook
from hi_codex_notifiers.tree_hole import TreeHole
from hi_codex_notifiers.webhook import Webhook
from tests.notifiers.support import notice, until

pytestmark = pytest.mark.anyio
KEY = b"a signing key for tests!"


@pytest.mark.parametrize("secret", ["whsec_" + base64.b64encode(KEY).decode(), KEY.decode()])
async def test_an_independent_verifier_accepts_the_whole_signed_payload(server, secret):
    sent = notice(message="完成 ✓", run={"id": "r1"}, actions=[Action("a", "A", server.url)])
    await Webhook(f"{server.url}/hook", secret).send(sent)
    [post] = server.posts
    verifier = Verifier(base64.b64encode(KEY).decode())
    assert verifier.verify(post.body, post.headers) == msgspec.to_builtins(sent)
    assert post.headers["content-type"] == "application/json"
    with pytest.raises(WebhookVerificationError):
        verifier.verify(post.body.replace("r1", "r2"), post.headers)


async def test_without_a_secret_there_is_an_id_and_no_signature(server):
    await Webhook(server.url).send(notice())
    assert server.posts[0].headers["webhook-id"] == "n1"
    assert "webhook-signature" not in server.posts[0].headers


@pytest.mark.parametrize("rest", ["", "not base64!", "é"])
def test_a_damaged_signing_secret_is_named(server, rest):
    with pytest.raises(SetupError, match="webhookSecret is not base64"):
        Webhook(server.url, "whsec_" + rest)


async def test_passing_faults_are_retried_in_order_under_one_id(dispatch, server, reports):
    server.script = [500, "drop", 429, 408, 503]
    async with dispatch(Webhook(f"{server.url}/hook")) as sender:
        sender.post(notice("a"), Audience.PROGRAMS)
        sender.post(notice("b"), Audience.PROGRAMS)
        await until(lambda: len(server.ids()) == 2)
    assert [post.headers["webhook-id"] for post in server.posts] == [*"aaaaa", "b"]
    assert reports == []


async def test_no_retry_comes_before_retry_after_even_at_exit(dispatch, server):
    server.script = [(429, {"Retry-After": "0.3"})]
    async with dispatch(SlackWebhook(server.url)) as sender:
        sender.post(notice(), Audience.PEOPLE)
    refused, accepted = server.posts
    assert accepted.at - refused.at >= 0.29


def test_retry_after_is_seconds_or_a_date_and_is_bounded():
    assert retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=60)
    headers = ["7", "9" * 400, formatdate(0, usegmt=True), "", "soon", "nan", "-3"]
    assert [*map(retry_after, headers)] == [7, 3600, 0, None, None, None, None]


@pytest.mark.parametrize("status", [302, 400, 403, 404, 410])
async def test_a_final_answer_is_reported_and_blocks_nothing(dispatch, server, reports, status):
    server.script = [(status, {"Location": f"{server.url}/elsewhere"})]
    async with dispatch(Webhook(f"{server.url}/hook")) as sender:
        sender.post(notice("a"), Audience.PROGRAMS)
        sender.post(notice("b"), Audience.PROGRAMS)
    assert [(post.path, post.status) for post in server.posts] == [
        ("/hook", status),
        ("/hook", 200),
    ]
    [report] = reports
    assert f"webhook (HTTP {status}" in report
    assert server.url not in report


async def test_a_malformed_address_or_key_is_final_and_is_not_quoted(server):
    for channel in (Webhook("http://127.0.0.1:port/private"), TreeHole(server.url, "private\nx")):
        error = await attempt(channel, notice())
        assert "malformed" in str(error)
        assert "private" not in str(error)
        assert not error.retryable


async def test_tree_hole_gets_a_short_title_the_markdown_and_the_key(server):
    await TreeHole(f"{server.url}/", "k-123").send(notice(title="字\n" * 90, message="# Hi"))
    [post] = server.posts
    assert (post.path, post.headers["authorization"]) == ("/api/tree-hole-posts", "Bearer k-123")
    assert json.loads(post.body) == {"title": "字 " * 39 + "字…", "body": "# Hi"}


async def test_a_web_page_at_tree_holes_address_is_not_a_success(server):
    server.script = [(200, {"Content-Type": "text/html; charset=utf-8"})]
    assert "check the base URL" in str(await attempt(TreeHole(server.url, "k"), notice()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:apprise")
async def test_apprise_delivers_and_says_when_it_cannot(server):
    channel = Apprise(server.url.replace("http", "json") + "/hook")
    assert channel.name == "apprise:json"
    await channel.send(notice(type="run.failed", actions=[Action("r", "Retry", server.url)]))
    [body] = server.bodies()
    assert (body["title"], body["type"]) == ("Done", "failure")
    assert body["message"].splitlines() == ["All good.", f"Retry: {server.url}"]
    await channel.send(notice(message="<!channel> @everyone"))
    assert server.bodies()[1]["message"] == "<\u200b!channel> @\u200beveryone"
    server.script = [500]
    assert (await attempt(channel, notice())).retryable
    unknown = await attempt(Apprise("nosuchservice://token"), notice())
    assert (str(unknown), unknown.retryable) == ("Apprise does not understand the URL", False)
