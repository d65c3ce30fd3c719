"""What a run holds, as plain types. Only `run/writer.py` changes them."""
