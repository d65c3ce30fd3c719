"""Calculations for the events and the decisions. They do no I/O and change nothing."""
