"""Tasks about remembering where things are."""
