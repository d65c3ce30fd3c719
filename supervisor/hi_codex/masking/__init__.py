"""Finding the secrets in a text and masking them, before the text is stored or sent."""
