"""Waiting out faults and usage limits, and deciding when to give up."""
