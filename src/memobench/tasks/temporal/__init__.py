"""Tasks about when, how often and in what order."""
