"""The commands that set hi-codex up, and check its settings and channels."""
