"""The calculations behind `run/states.py`. Nothing here does I/O or reads a clock."""
