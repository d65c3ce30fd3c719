import os
import sys

import pytest

from hi_codex.process import rpc

pytestmark = pytest.mark.anyio

CHATTY = """
for request in map(json.loads, sys.stdin):
    print("a log line", json.dumps({"id": request["id"], "method": "its own request"}), sep="\\n")
    print(json.dumps({"id": request["id"], "result": request["params"]}), flush=True)
"""


def server(body, seconds=60):
    command = [sys.executable, "-c", f"import json, sys\n{body}"]
    return rpc.connect(command, seconds=seconds, env=os.environ)


async def test_an_answer_is_found_among_the_servers_other_lines():
    async with server(CHATTY) as connection:
        assert [await connection.request("echo", word, str) for word in "一二"] == ["一", "二"]


@pytest.mark.parametrize(
    ("body", "seconds", "reason"),
    [
        ("input()", 60, "exited before it answered"),
        ('input(); print(json.dumps({"id": 1, "error": {}}))', 60, "refused echo"),
        ('input(); print(json.dumps({"id": 1, "result": 5}))', 60, "Expected `str`"),
        ("sys.stdin.read()", 0.2, "no answer in time"),
    ],
)
async def test_a_missing_answer_is_an_error_that_says_why(body, seconds, reason):
    with pytest.raises(rpc.RpcError, match=reason):
        async with server(body, seconds) as connection:
            await connection.request("echo", "word", str)
