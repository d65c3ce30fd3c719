"""How events are worded for the log and the channels."""
