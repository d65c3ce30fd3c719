"""Exact copies of a workspace's files: taking them, comparing them and putting them back."""
