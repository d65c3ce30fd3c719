"""Supervising a batch in this process, and taking each of its tasks to its merge."""
