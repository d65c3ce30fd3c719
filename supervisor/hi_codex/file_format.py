"""The version of every JSON file that hi-codex stores."""

FORMAT = 1
