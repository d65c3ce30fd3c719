"""An MCP server with one tool, `find`, which fails when it is asked for nothing."""

import json
import sys

for request in map(json.loads, sys.stdin):
    given = request.get("params") or {}
    wanted = given.get("arguments", {}).get("query")
    tool = {"name": "find", "inputSchema": {"type": "object"}}
    results = {
        "initialize": {
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "docs", "version": "1"},
        },
        "tools/list": {"tools": [tool | {"annotations": {"readOnlyHint": True}}]},
        "tools/call": {
            "content": [{"type": "text", "text": wanted or "query is empty"}],
            "isError": not wanted,
        },
    }
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
