"""How events are worded for the log and the channels. This does no I/O and changes nothing."""
