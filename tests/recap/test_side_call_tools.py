"""What a side call's model is really offered, on each version's default model."""

import json
import re

import anyio
import msgspec

from hi_codex.codex.side_call import SideCall

# None can start a program or an agent, reach the network, wait for long, or write in the sandbox.
UNAVOIDABLE = {
    *("exec", "wait"),  # a cell of JavaScript, which reaches nothing but the tools below
    *("apply_patch", "clock__curr_time", "update_plan", "view_image"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),  # of no server
    *("request_user_input", "request_user_input_async", "message_user__request_user_input"),
    "send_message_to_user_async",
}
LIST_TOOLS = {"js": "text('TOOLS ' + ALL_TOOLS.map((tool) => tool.name).join(' '))"}


class Answer(msgspec.Struct):
    title: str


def offered(request):
    """The plain tools, those in namespaces, and those that `exec` describes as nested in it."""
    added = (item["tools"] for item in request["input"] if item.get("type") == "additional_tools")
    groups = [*request.get("tools", []), *(group for groups in added for group in groups)]
    names = set()
    for tool in (tool for group in groups for tool in group.get("tools", [group])):
        names.add(tool.get("name", tool["type"]))
        if tool.get("name") == "exec":
            names.update(re.findall(r"^### `(\w+)`", tool["description"], re.MULTILINE))
    return names


def listed_by_the_cell(request):
    """A deferred tool is in no description, but a cell can call it."""
    [output] = [item for item in request["input"] if item.get("type") == "custom_tool_call_output"]
    return set(re.search(r"TOOLS ([\w ]*)", json.dumps(output))[1].split())


def test_the_model_is_offered_no_tool_that_can_act(inside, codex):
    stage = inside(codex=codex)

    def list_tools_first(request):
        return LIST_TOOLS if len(stage.asides) == 1 and "exec" in offered(request) else None

    stage.narrate = list_tools_first
    assert anyio.run(SideCall(str(stage.root / "bin/codex"), [], None, 90).ask, "?", Answer).title
    tools = offered(stage.asides[0])
    if "exec" in tools:
        tools |= listed_by_the_cell(stage.asides[1])
    assert tools - UNAVOIDABLE == set()

    # The control: the same reading finds the powers of an ordinary turn.
    stage.run("codex", "exec", "the control", seconds=90)
    assert {"exec_command", "spawn_agent"} <= offered(stage.turns[0])
