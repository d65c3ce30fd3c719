"""Reading and writing the files of batches, and reading the user's plan."""
