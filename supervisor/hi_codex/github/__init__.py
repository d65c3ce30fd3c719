"""All that knows GitHub, which is reached through the user's own `gh`."""
