"""The one way to ask the model something: a Codex with the user's provider and no powers."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec

from hi_codex.codex import events, stream, user_config
from hi_codex.codex.flags import Flag, merged, parse_flags
from hi_codex.codex.program import child_environment, exec_command, find_codex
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
)
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
_LINGER_SECONDS = 2


class SideCallError(HiCodexError):
    """The model gave no usable answer. The message says why, and is not masked yet."""


class SideCall:
    def __init__(
        self, codex: str, flags: Sequence[Flag], model: str | None, timeout: float
    ) -> None:
        self.spent = events.Usage()
        self.may_search = False  # the web, which only a check of lessons has reason to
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
                    *_powerless(self._flags, self.may_search),
                    *self._flags,
                    Flag("--output-schema", str(schema)),
                ]
                reply = await self._reply(exec_command(self._codex, flags), empty, prompt)
        except OSError as error:
            raise SideCallError(f"Codex could not be started ({error})") from None
        # A provider that ignores the schema tends to put the JSON in a code block.
        fenced = _FENCED.fullmatch(reply)
        try:
            return msgspec.json.decode(fenced[1] if fenced else reply, type=answer)
        except (msgspec.DecodeError, RecursionError) as error:
            raise SideCallError(f"the model's answer did not fit its schema ({error})") from None

    async def _reply(self, command: list[str], directory: Path, prompt: str) -> str:
        reply, stderr = "", ""
        ending: events.TurnCompleted | events.TurnFailed | None = None
        patience = anyio.move_on_after(self._timeout)

        def follow(lines: list[bytes]) -> None:
            nonlocal reply, ending
            for event in map(stream.decode, lines):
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
                    command, cwd=directory, env=child_environment(), on_lines=follow, stdin=prompt
                )
        if isinstance(ending, events.TurnCompleted):
            return reply
        if ending:
            raise SideCallError(ending.message or "Codex gave no reason")
        if patience.cancelled_caught:
            raise SideCallError(
                f"no answer came within {duration(self._timeout)} (summary.timeoutMs)"
            )
        raise SideCallError(" ".join(stderr.splitlines()[-3:]) or "Codex ended without an answer")


def side_call_for(
    settings: Settings,
    rollout: Path | None = None,
    model: str | None = None,
    flags: Sequence[Flag] = (),
) -> SideCall | None:
    """With the session's provider and model, so that a local model's transcript stays local.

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
    """As the Responses API wants it: an object, with every key required and no others."""
    [root], definitions = msgspec.json.schema_components([answer])
    for definition in definitions.values():
        if (properties := definition.get("properties")) is not None:
            definition.update(required=list(properties), additionalProperties=False)
            for described in properties.values():
                described.pop("default", None)
    schema: dict[str, Any] = definitions.pop(root["$ref"].rpartition("/")[2])
    return schema | {"$defs": definitions} if definitions else schema


def _names_provider(flag: Flag) -> bool:
    if flag.name == "--config":
        return _PROVIDER_SETTING.match(flag.value or "") is not None
    return flag.name in _PROVIDER_FLAGS


def _powerless(flags: Sequence[Flag], may_search: bool) -> list[Flag]:
    tools = {
        "web_search": "live" if may_search else "disabled",
        "features": dict.fromkeys(_FEATURES_OFF, False),
    }
    settings: dict[str, object] = {**_SETTINGS, **tools}
    # Tables merge, so an empty one turns nothing off: each server has to be named.
    settings["mcp_servers"] = {name: {"enabled": False} for name in user_config.mcp_servers(flags)}
    if profile := user_config.inline_profile(flags):  # it would win over the plain settings
        settings["profiles"] = {profile: tools}
    chosen = (Flag("--config", f"{key}={_toml(value)}") for key, value in settings.items())
    return [*_CONFINED, *chosen]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(part)}" for key, part in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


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
