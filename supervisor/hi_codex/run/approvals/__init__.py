"""Asking a person to approve a command outside the sandbox, and running it once they have."""
