"""The folder in which Codex works, as git sees it."""
