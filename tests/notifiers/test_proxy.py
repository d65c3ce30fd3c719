"""Proxy variables. Every proxy here is a server of the test's own, on loopback."""

import os
import socket
import socketserver
import threading

import pytest

from hi_codex.channels import open_dispatcher
from hi_codex.config.load import load_settings
from hi_codex_notifiers.channel import attempt
from hi_codex_notifiers.proxy import proxy_for
from hi_codex_notifiers.webhook import Webhook
from tests.notifiers.support import Server, notice
from tests.rig.stage import Receiver

pytestmark = pytest.mark.anyio
PROXY = "http://proxy.invalid:3128"
ODD_ENTRIES = "localhost,::1,[::1],[::2]:8080,fd00::/8,fe80::1%eth0,10.0.0.0/8,*.invalid,<local>,:"


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy():
    """It answers in the receiver's place, and notes the whole URL as the path."""
    with Server() as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def socks(server):
    """A SOCKS5 proxy that leads to `server` alone. With `mute` it hangs up at once."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(3, socket.MSG_WAITALL)
            if not socks.mute:
                self.request.sendall(b"\x05\x00")
                socks.ports.append(int.from_bytes(self.request.recv(10, socket.MSG_WAITALL)[-2:]))
                self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
                server.finish_request(self.request, self.client_address)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as socks:
        socks.ports, socks.mute = [], False
        threading.Thread(target=socks.serve_forever, args=(0.05,), daemon=True).start()
        yield socks
        socks.shutdown()


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "not_exempt"),
    [
        ("corp.invalid", "https://hooks.CORP.invalid./", "https://notcorp.invalid/"),
        (".corp.invalid", "https://corp.invalid/", "https://corp.invalid.example/"),
        ("a.invalid *.corp.invalid", "https://a.b.corp.invalid/", "https://b.invalid/"),
        ("corp.invalid:443", "https://corp.invalid/", "https://corp.invalid:8443/"),
        ("https://corp.invalid/", "https://corp.invalid/", "http://corp.invalid/"),
        ("192.0.2.0/25", "http://192.0.2.9/", "http://192.0.2.200/"),
        ("2.9, 192.0.2.1", "http://192.0.2.1/", "http://192.0.2.9/"),
        ("::1", "http://[::1]:8080/", "http://[::2]/"),
        ("[::1]:8080", "http://[0::1]:8080/", "http://[::1]/"),
        ("2001:db8::/48", "http://[2001:db8::5]/", "http://[2001:db8:1::5]/"),
        (ODD_ENTRIES, "http://localhost/", "http://example.test/"),
    ],
)
def test_no_proxy_takes_names_ports_addresses_and_ranges(no_proxy, exempt, not_exempt):
    proxies = {"all": PROXY, "no": no_proxy}
    assert (proxy_for(exempt, proxies), proxy_for(not_exempt, proxies)) == (None, PROXY)


def test_the_schemes_own_variable_comes_first_and_a_star_exempts_all():
    proxies = {"https": "proxy.invalid:3128", "all": "socks://socks.invalid:1080"}
    assert proxy_for("https://a.invalid", proxies) == PROXY
    assert proxy_for("http://a.invalid", proxies) == "socks5://socks.invalid:1080"
    assert proxy_for("http://a.invalid", proxies | {"no": "x,*"}) is None


async def test_a_notice_takes_the_proxy_unless_it_is_exempt(server, proxy, monkeypatch):
    url = f"{server.url}/hook"
    monkeypatch.setenv("NO_PROXY", ODD_ENTRIES)
    await Webhook(url).send(notice("no proxy"))
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//user:fake@"))
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks4"))  # unusable, and unused
    await Webhook(url).send(notice("proxied"))
    monkeypatch.setenv("NO_PROXY", f"{ODD_ENTRIES},127.0.0.0/8")
    await Webhook(url).send(notice("exempt"))
    assert (server.ids(), proxy.ids(url)) == (["no proxy", "exempt"], ["proxied"])
    assert proxy.posts[0].headers["proxy-authorization"].startswith("Basic ")


async def test_https_asks_the_proxy_for_a_tunnel_and_a_refusal_is_named(server, monkeypatch):
    with Receiver() as proxy:  # which knows no CONNECT
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        error = await attempt(Webhook(server.url.replace("http", "https")), notice())
        proxy.shutdown()
    assert (str(error), error.retryable) == ("the proxy refused the connection", True)


async def test_a_socks_proxy_carries_a_notice_and_its_failure_passes(server, socks, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{socks.server_address[1]}")
    await Webhook(f"{server.url}/hook").send(notice())
    assert (socks.ports, server.ids()) == ([server.server_address[1]], ["n1"])
    socks.mute = True
    assert (await attempt(Webhook(server.url), notice())).retryable


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTP_PROXY", "http://user:private@127.0.0.1:port"),
        ("ALL_PROXY", "socks4://private.invalid:1080"),
        ("SSL_CERT_FILE", "/absent/private.pem"),
    ],
)
def test_a_channel_that_cannot_be_built_says_why(name, value, server, monkeypatch, scratch_home):
    for variable in ("CODEX_WEBHOOK_URL", "CODEX_SLACK_WEBHOOK_URL"):
        monkeypatch.setenv(variable, server.url)
    monkeypatch.setenv(name, value)
    reports = []
    open_dispatcher(load_settings(scratch_home), str, reports.append)
    assert [report.split()[1] for report in reports] == ["slack", "webhook"]
    assert all(name in report and "private" not in report for report in reports)
