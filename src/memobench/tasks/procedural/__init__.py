"""Tasks about how something was done."""
