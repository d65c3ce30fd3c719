"""What is stored of runs and batches: the two kinds of record, their stores and their locks."""
