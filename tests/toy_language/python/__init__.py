"""A toy language, which shows all that a new one needs on the Python side."""
