"""A run's summaries and handoffs, and its move to a fresh session when the context fills up."""
