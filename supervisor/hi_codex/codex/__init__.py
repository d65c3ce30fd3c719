"""All that knows Codex: its command line, events, errors, rollouts, settings and other files."""
