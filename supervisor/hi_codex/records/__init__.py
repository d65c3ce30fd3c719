"""What is stored: the records, locks and checkpoints of jobs, and the server's files."""
