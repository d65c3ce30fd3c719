"""Who gets in, and what `serve` does with bad input."""

import socket

import anyio
import pytest

from hi_codex.config.remote import Server as ServerSettings
from hi_codex.control.access import Access, sign_in_link
from hi_codex.control.gate import MAX_BODY_BYTES
from hi_codex.control.idempotency import Idempotency
from hi_codex.errors import HiCodexError
from tests.control.support import HANG, Server, at_home, made_up_runs, token_file
from tests.rig.stage import Stage

pytestmark = pytest.mark.xdist_group("access")  # they share one server

PUBLIC = "https://codex.example.com"


@pytest.fixture(scope="module")
def shared():
    with Stage([HANG]) as stage:
        stage.configure(server={"publicUrl": PUBLIC})
        with Server(stage) as server:
            (server.run,) = made_up_runs(stage, 1)
            yield server


@pytest.fixture
def server(shared):
    """No test here may start any work."""
    shared.stranger.cookies.clear()
    before = shared.api.get(f"/api/runs/{shared.run}").json()
    yield shared
    assert shared.api.get(f"/api/runs/{shared.run}").json() == before


def sign_in(server, **form):
    return server.stranger.post("/sign-in", data={"token": server.token, **form})


def test_everything_but_healthz_needs_the_token(server):
    run = f"/runs/{server.run}"
    reads = ["/", run, "/metrics", "/api/runs", "/api/openapi.json", f"/api{run}", "/healthzz"]
    reads += [f"/api{run}/{part}" for part in ("events", "summary", "handoff", "queue")]
    acts = [f"{at}{run}/{verb}" for at in ("", "/api") for verb in ("continue", "retry", "abort")]
    for given in ("", "Bearer", "Bearer wrong", "Bearer é", f"Basic {server.token}"):
        headers = {"authorization": given.encode()}
        assert {server.stranger.get(path, headers=headers).status_code for path in reads} == {401}
        assert {server.stranger.post(path, headers=headers).status_code for path in acts} == {401}
    assert server.stranger.get("/", params={"token": server.token}).status_code == 401
    assert server.stranger.get("/healthz").json() == {"status": "ok"}


def test_the_generated_token_is_private_and_never_printed(server):
    assert token_file(server.stage).stat().st_mode & 0o777 == 0o600
    assert str(token_file(server.stage)) in server.output
    assert server.token not in server.output


def test_a_sign_in_link_works_once_and_its_cookie_is_not_the_token(server):
    link = server.stage.hi("serve", "--link").stdout.strip().removeprefix(PUBLIC)
    cookie = server.stranger.get(link).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert server.token not in cookie
    assert server.stranger.get("/").status_code == 200
    server.stranger.cookies.clear()
    assert server.stranger.get(link).status_code == 401
    as_cookie = {"cookie": f"hi_codex_session={link.rpartition('/')[2]}"}
    assert server.stranger.get("/", headers=as_cookie).status_code == 401


def test_a_sign_in_link_is_spent_by_a_browser_that_is_signed_in_already(server):
    with at_home(server.stage):
        link = sign_in_link("")
    sign_in(server)
    assert server.stranger.get(link).status_code == 303
    server.stranger.cookies.clear()
    assert server.stranger.get(link).status_code == 401


def test_signing_out_voids_each_copy_of_the_cookie_and_ends_its_streams(server):
    def new_cookie():
        return {"cookie": sign_in(server).headers["set-cookie"].partition(";")[0]}

    another_browser = new_cookie()
    server.stranger.cookies.clear()
    replaced, copy = new_cookie(), new_cookie()
    with server.stranger.stream("GET", f"/api/runs/{server.run}/events") as stream:
        server.stranger.post("/sign-out", headers={"origin": server.url})
        assert b"turn.started" in stream.read()  # which returns only once the stream has ended
    cookies = (replaced, copy, another_browser)
    assert [server.stranger.get("/", headers=one).status_code for one in cookies] == [401, 401, 200]


def test_a_refusal_frees_its_idempotency_key_and_a_crash_does_not(server):
    def post(verb, key):
        return server.api.post(f"/api/runs/{server.run}/{verb}", headers={"idempotency-key": key})

    assert [post("abort", "k").status_code, post("answer", "k").status_code] == [409, 400]
    assert "at most 255" in post("abort", "k" * 256).json()["error"]

    async def crash(*_):
        raise SystemExit

    state = {"signed_in": True, "body": b""}
    scope = {"type": "http", "method": "POST", "query_string": b"", "state": state}
    scope["headers"] = [(b"idempotency-key", b"crashed")]
    scope["raw_path"] = f"/api/runs/{server.run}/retry".encode()
    with at_home(server.stage), pytest.raises(SystemExit):
        anyio.run(Idempotency(crash, refuse=None), scope, None, None)
    assert "may have acted" in post("retry", "crashed").json()["error"]


def test_a_sign_in_leads_only_to_our_own_pages(server):
    for asked in ("//example.com", "https://example.com", "/\\example.com"):
        assert sign_in(server, next=asked).headers["location"] == "/"
    assert sign_in(server, next=f"/runs/{server.run}").headers["location"] == f"/runs/{server.run}"


@pytest.mark.parametrize("origin", [None, "null", "https://example.com", "http://127.0.0.1:1"])
def test_a_cookie_does_not_act_for_another_site(server, origin):
    sign_in(server)
    headers = {"origin": origin} if origin else {}
    for path in (f"/runs/{server.run}/continue", f"/api/runs/{server.run}/retry"):
        assert server.stranger.post(path, headers=headers).status_code == (403 if origin else 401)
    own = server.stranger.post(f"/runs/{server.run}/abort", headers={"origin": server.url})
    assert own.status_code == 409  # it got in, and the run has already ended


def test_only_our_own_names_are_answered(server):
    def status(host):
        return server.api.get("/api/runs", headers={"host": host}).status_code

    assert {status(one) for one in ("localhost:9", "[::1]:9", "Codex.Example.com")} == {200}
    strange = ("example.com", "localhost.example.com", "example.com@localhost", "localhost/act?")
    assert {status(one) for one in (*strange, "[localhost]")} == {421}


def test_behind_tls_the_cookie_is_secure(server):
    headers = {"host": "codex.example.com", "origin": PUBLIC}
    answer = server.stranger.post("/sign-in", data={"token": server.token}, headers=headers)
    assert "Secure" in answer.headers["set-cookie"]
    assert "Secure" not in sign_in(server).headers["set-cookie"]


def test_a_body_past_the_limit_is_refused_however_it_is_sent(server):
    body = b'{"text": "%b"}' % (b"x" * MAX_BODY_BYTES)
    for content in (body, iter([body])):
        answer = server.api.post(f"/api/runs/{server.run}/continue", content=content)
        assert (answer.status_code, "1,048,576 bytes" in answer.json()["error"]) == (413, True)


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b'{"text": 1}', b'{"txet": "a"}', b'{"text": "\xff"}', b"[" * 100_000],
    ids=lambda body: repr(body[:16]),
)
def test_a_bad_body_is_explained(server, body):
    answer = server.api.post(f"/api/runs/{server.run}/continue", content=body)
    assert (answer.status_code, "The body is not valid" in answer.json()["error"]) == (400, True)


def test_a_bad_query_or_run_is_explained(server):
    for query in ("page=0", "perPage=many", "show=nothing"):
        assert query.partition("=")[0] in server.api.get(f"/api/runs?{query}").json()["error"]
    for run in ("20200101-000000-0000000", "%2e%2e", "%00"):
        assert "no such run" in server.api.get(f"/api/runs/{run}/summary").json()["error"]
        assert server.api.get(f"/runs/{run}").status_code == 404
    assert server.api.get(f"/api/runs/{server.run}/abort").status_code == 405


def test_a_second_server_points_to_the_first(server):
    result = server.stage.hi("serve", "--port", "0")
    assert (result.code, f"already running at {PUBLIC}" in result.stderr) == (2, True)


def test_a_taken_port_is_named(staged):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = staged([HANG]).hi("serve", "--port", str(port))
    assert (result.code, f"Port {port} is in use" in result.stderr) == (2, True)


def test_a_public_url_is_an_origin():
    def origin(url):
        return Access.of(ServerSettings(public_url=url)).public_origin

    assert origin("https://Codex.example.com:443/") == PUBLIC
    with pytest.raises(HiCodexError, match="nothing after them"):
        origin(f"{PUBLIC}/codex")
