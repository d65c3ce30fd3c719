"""What a batch holds, as plain types. Only `batch/state` changes them."""
