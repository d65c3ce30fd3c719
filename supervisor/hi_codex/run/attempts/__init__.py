"""One `codex exec` process: how it is started, what it reports and how it ends."""
