"""Summaries of sessions: the facts that code finds, and the narrative that a model adds."""
