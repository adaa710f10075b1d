"""The heads, which turn what was read from the memory into a choice or into actions."""
