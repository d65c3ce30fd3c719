"""Real Codex and hi-codex work while faults of every class land at random moments."""
