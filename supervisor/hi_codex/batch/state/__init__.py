"""Opening a batch, and recording what happens in it. No other code changes a batch's data."""
