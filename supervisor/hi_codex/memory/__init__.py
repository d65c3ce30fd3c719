"""Lessons across sessions. Code finds and keeps them, and only the user makes one a rule."""
