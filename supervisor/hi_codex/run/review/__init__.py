"""Seeing, undoing and landing a run's work. These services block, and print nothing."""
