"""Tasks about remembering which object is which."""
