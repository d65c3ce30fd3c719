"""What a record means to a person: its outcome, next command and account. Nothing here does I/O."""
