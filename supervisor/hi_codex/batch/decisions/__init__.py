"""Which task starts, what it is told, and what its end means. Nothing here does I/O."""
