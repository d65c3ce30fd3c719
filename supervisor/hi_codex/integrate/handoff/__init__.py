"""The installs and hooks that bring handoffs to plain Codex and to WorkBuddy."""
