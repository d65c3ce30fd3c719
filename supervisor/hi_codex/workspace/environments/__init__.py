"""A worktree's dependencies: those of the user's checkout, made to lead into the worktree."""
