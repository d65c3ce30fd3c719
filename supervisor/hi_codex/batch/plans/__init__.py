"""Reading a plan and parsing it into tasks. Only `file.py` does I/O."""
