"""The `--until` checks, a worktree's set-up command and the protected files."""
