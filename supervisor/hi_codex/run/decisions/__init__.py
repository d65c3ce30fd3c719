"""What a run does next. This package does no I/O, reads no clock and changes nothing."""
