"""Opening a run in this process, and giving it a supervisor."""
