"""Tasks about which thing is which."""
