"""The records that the reader passes over on purpose, as of Codex 0.177.

Each either repeats a record that is read or tells of no work. Any other kind is reported as unread.
"""

Kind = tuple[bytes, bytes | None]  # the type of a record, and of its payload

_RECORDS = """
    dynamic_tools_updated inter_agent_communication inter_agent_communication_metadata
    realtime_item security_risk_score world_state
"""
_RESPONSE_ITEMS = """
    additional_tools agent_message compaction compaction_summary compaction_trigger
    configuration_update context_compaction ghost_snapshot image_generation_call message reasoning
    tool_search_call
"""
_EVENTS = """
    agent_reasoning agent_reasoning_raw_content collab_agent_interaction_end collab_agent_spawn_end
    collab_close_end collab_resume_end collab_waiting_end context_compacted
    dynamic_tool_call_request dynamic_tool_call_response entered_review_mode error
    exited_review_mode guardian_assessment hook_completed hook_started image_generation_end
    item_started thread_goal_updated thread_name_updated thread_queue_changed
    thread_settings_applied undo_completed view_image_tool_call warning web_search_end
"""
_ITEMS = """
    CollabAgentToolCall ContextCompaction DynamicToolCall EnteredReviewMode ExitedReviewMode
    Extension FunctionCallOutput HookPrompt ImageGeneration ImageView Reasoning Sleep WebSearch
"""

IGNORED_RECORDS = frozenset(_RECORDS.encode().split())  # whatever their payload
IGNORED_KINDS: frozenset[Kind] = frozenset(
    [(b"response_item", name) for name in _RESPONSE_ITEMS.encode().split()]
    + [(b"event_msg", name) for name in _EVENTS.encode().split()]
)
IGNORED_ITEMS = frozenset(_ITEMS.split())
