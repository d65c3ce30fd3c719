"""What a run holds, as plain types. Only the events in `run/events` change them."""
