"""The words that ask for our features. A hook reads them on every prompt, so they load quickly."""
