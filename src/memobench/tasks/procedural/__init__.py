"""Tasks about remembering how something was done."""
