"""A filling context: the summaries and handoffs of a run, and the relay to a fresh session."""
