"""A run's files, in the state folder and in `miruns/`."""
