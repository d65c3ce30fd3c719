"""The one way to ask the model something: a Codex with the user's provider, confined."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec

from hi_codex.codex import events, stream, user_config
from hi_codex.codex.faults import Fault, FaultClass, classify_failure
from hi_codex.codex.flags import Flag, merged, parse_flags
from hi_codex.codex.program import codex_environment, exec_command, find_codex
from hi_codex.codex.sessions import last_model, provider_flags
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.process.keeper import Keeper
from hi_codex.text import duration

T = TypeVar("T", bound=msgspec.Struct)

_PROVIDER_FLAGS = {"--model", "--profile", "--oss", "--local-provider", "--ignore-user-config"}
_PROVIDER_SETTING = re.compile(
    r"\s*(?:profiles\.[^.=]+\.)?(?:profile|model|model_providers?|model_catalog_json|oss_provider"
    r"|model_reasoning_effort|\w+_base_url|cli_auth_credentials_store|forced_\w+)\s*[.=]"
)
_CONFINED = (Flag("--ephemeral"), Flag("--skip-git-repo-check"), Flag("--sandbox", "read-only"))
# Newer Codex refuses a setting that it does not know, so each must exist in all that we support.
_SETTINGS = {
    "notify": [],
    "project_doc_max_bytes": 0,
    "project_root_markers": [],
    "skills": {"include_instructions": False},
    "include_environment_context": False,
}
_FEATURES_OFF = (
    *("shell_tool", "shell_snapshot", "js_repl", "code_mode", "hooks", "plugins", "apps"),
    *("multi_agent", "multi_agent_v2", "browser_use", "computer_use", "image_generation"),
    *("view_image", "goals", "memories", "tool_suggest", "unbounded_connection_retries"),
    "sleep_tool",
)
_FOR_READING = ("shell_tool", "code_mode")
# The user's rules could let a command out of the sandbox, and so could an approval.
_READING = (Flag("--ignore-rules"), Flag("--config", 'approval_policy="never"'))
# A model's catalog entry turns subagents on whatever the features say, and only this setting
# overrules it. A Codex from before the setting takes it for an agent's role and refuses to start.
_NO_SUBAGENTS = Flag("--config", "agents.enabled=false")
_NO_SUBAGENTS_REFUSED = "expected struct AgentRoleToml"
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
_LINGER_SECONDS = 2


class SideCallError(HiCodexError):
    """The model gave no usable answer. The message says why, and is not masked yet."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault  # if Codex named one, or never answered


class _OlderCodexError(SideCallError):
    """Codex does not know the setting that turns subagents off."""


class SideCall:
    def __init__(
        self, codex: str, flags: Sequence[Flag], model: str | None, timeout: float
    ) -> None:
        self.spent = events.Usage()
        self.may_search = False  # only a check of lessons needs to search the web
        self.may_read = False  # only a review may run commands, in a read-only sandbox
        self.searches = 0
        self._codex = codex
        self._timeout = timeout
        chosen = [Flag("--model", model)] if model else []
        self._flags = merged([flag for flag in flags if _names_provider(flag)], chosen)

    async def ask(self, prompt: str, answer: type[T]) -> T:
        try:
            with tempfile.TemporaryDirectory(prefix="hi-codex-", ignore_cleanup_errors=True) as at:
                schema, empty = Path(at, "schema.json"), Path(at, "empty")
                schema.write_bytes(msgspec.json.encode(strict_schema(answer)))
                empty.mkdir()
                flags = [
                    *_restricting_flags(self._flags, self.may_search, self.may_read),
                    *self._flags,
                    Flag("--output-schema", str(schema)),
                ]
                try:
                    reply = await self._reply([_NO_SUBAGENTS, *flags], empty, prompt)
                except _OlderCodexError:
                    reply = await self._reply(flags, empty, prompt)
        except OSError as error:
            raise SideCallError(f"Codex could not be started ({error})") from None
        # A provider that ignores the schema tends to put the JSON in a code block.
        fenced = _FENCED.fullmatch(reply)
        try:
            return msgspec.json.decode(fenced[1] if fenced else reply, type=answer)
        except (msgspec.DecodeError, RecursionError) as error:
            raise SideCallError(f"the model's answer did not fit its schema ({error})") from None

    async def _reply(self, flags: Sequence[Flag], directory: Path, prompt: str) -> str:
        command = exec_command(self._codex, flags)
        reply, stderr, is_offline = "", "", False
        ending: events.TurnCompleted | events.TurnFailed | None = None
        patience = anyio.move_on_after(self._timeout)

        def follow(lines: list[bytes]) -> None:
            nonlocal reply, ending, is_offline
            for event in map(stream.decode, lines):
                is_offline |= isinstance(event, events.Reconnecting)
                if isinstance(event, events.AgentMessage):
                    reply = event.text
                elif isinstance(event, events.ToolUsed) and event.name == "web_search":
                    self.searches += 1
                elif isinstance(event, events.TurnCompleted | events.TurnFailed):
                    ending = event
                    patience.deadline = anyio.current_time() + _LINGER_SECONDS
                if isinstance(event, events.TurnCompleted) and event.total:
                    self.spent += event.total

        async with Keeper() as keeper:
            with patience:
                _, stderr = await keeper.run(
                    command, cwd=directory, env=codex_environment(), on_lines=follow, stdin=prompt
                )
        if isinstance(ending, events.TurnCompleted):
            return reply
        if ending:
            fault = classify_failure(ending, time.time())
            raise SideCallError(ending.message or "Codex gave no reason", fault)
        if patience.cancelled_caught:
            problem = f"no answer came within {duration(self._timeout)} (summary.timeoutMs)"
            raise SideCallError(problem, Fault(FaultClass.PASSING, problem, of_work=not is_offline))
        failure = _OlderCodexError if _NO_SUBAGENTS_REFUSED in stderr else SideCallError
        raise failure(" ".join(stderr.splitlines()[-3:]) or "Codex ended without an answer")


def side_call_for(
    settings: Settings,
    rollout: Path | None = None,
    model: str | None = None,
    flags: Sequence[Flag] = (),
) -> SideCall | None:
    """Use the session's provider and model, so that a local model's transcript stays local.

    `flags` are a run's, which already hold the configured ones.
    """
    summary = settings.config.summary
    if summary.mode != "model":
        return None
    flags = flags or parse_flags(settings.config.codex_args, settings.directory)
    model = summary.model or model
    if rollout:
        flags, model = [*flags, *provider_flags(rollout)], model or last_model(rollout)
    return SideCall(find_codex(settings), flags, model, summary.timeout_ms / 1000)


def strict_schema(answer: type[msgspec.Struct]) -> dict[str, Any]:
    """Return the struct's JSON Schema, within the subset that OpenAI's strict mode accepts."""
    [root], definitions = msgspec.json.schema_components([answer])
    definitions = {name: _strict(definition) for name, definition in definitions.items()}
    schema: dict[str, Any] = definitions.pop(root["$ref"].rpartition("/")[2])
    return schema | {"$defs": definitions} if definitions else schema


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """Require every key and forbid others, give each enum a type, and isolate each `$ref`."""
    node = {keyword: value for keyword, value in schema.items() if keyword != "default"}
    if "properties" in node:
        properties = {name: _strict(part) for name, part in node["properties"].items()}
        node.update(properties=properties, required=list(properties), additionalProperties=False)
    if node.get("items"):
        node["items"] = _strict(node["items"])
    if "anyOf" in node:
        node["anyOf"] = [_strict(choice) for choice in node["anyOf"]]
    if "enum" in node:
        kinds = sorted({_JSON_TYPES[type(value)] for value in node["enum"]})
        node["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "$ref" in node and len(node) > 1:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node


def _names_provider(flag: Flag) -> bool:
    if flag.name == "--config":
        return _PROVIDER_SETTING.match(flag.value or "") is not None
    return flag.name in _PROVIDER_FLAGS


def _restricting_flags(flags: Sequence[Flag], may_search: bool, may_read: bool) -> list[Flag]:
    tools = {
        "web_search": "live" if may_search else "disabled",
        "features": {
            name: False for name in _FEATURES_OFF if not (may_read and name in _FOR_READING)
        },
    }
    settings: dict[str, object] = {**_SETTINGS, **tools}
    # Tables merge, so an empty one turns nothing off: each server has to be named.
    settings["mcp_servers"] = {name: {"enabled": False} for name in user_config.mcp_servers(flags)}
    if profile := user_config.inline_profile(flags):  # it would win over the plain settings
        settings["profiles"] = {profile: tools}
    chosen = (user_config.setting_flag(key, value) for key, value in settings.items())
    return [*_CONFINED, *(_READING if may_read else ()), *chosen]


def side_call_about(
    settings: Settings,
    rollout: Path | None = None,
    model: str = "",
    *,
    flags: Sequence[Flag] = (),
    no_model: bool = False,
) -> tuple[SideCall | None, str]:
    """Return a side call if one can be had, and the reason to give if there is none."""
    if no_model:
        return None, "--no-model was given"
    try:
        side_call = side_call_for(settings, rollout, model, flags)
    except HiCodexError as no_codex:
        return None, str(no_codex)
    return side_call, f'summary.mode is "{settings.config.summary.mode}"'
