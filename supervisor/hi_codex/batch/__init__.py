"""A plan of many tasks, each of which is an ordinary run."""
