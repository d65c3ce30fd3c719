"""Reading a plan into tasks, and ticking them. Only `file.py` does I/O."""
