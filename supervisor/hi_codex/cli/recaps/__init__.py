"""The commands for summaries and lessons."""
