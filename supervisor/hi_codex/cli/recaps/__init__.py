"""The commands for summaries, handoffs and lessons."""
