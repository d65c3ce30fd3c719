"""What a batch holds, as plain types. Only `work/journal.py` changes a working batch's record."""
