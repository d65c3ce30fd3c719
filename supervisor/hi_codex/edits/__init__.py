"""Edits to the user's own files, which can be shown first and undone later."""
