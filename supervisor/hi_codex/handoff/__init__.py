"""A session as a document from which a person or a fresh session can carry on."""
