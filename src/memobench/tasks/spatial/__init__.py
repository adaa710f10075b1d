"""Tasks about where things are."""
