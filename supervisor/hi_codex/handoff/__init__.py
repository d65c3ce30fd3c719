"""Handoffs: writing a document about a session, and starting a fresh session from it."""
