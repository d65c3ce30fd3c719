"""A batch and the morning's report, as they are put to a person. Nothing here does I/O."""
