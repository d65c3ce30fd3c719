"""The files that a run changes: counting, showing, undoing and landing them."""
