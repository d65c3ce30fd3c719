"""The skill and the hook that bring `summarize` to an agent."""
