"""From the text of a plan to its tasks. Nothing here does I/O."""
