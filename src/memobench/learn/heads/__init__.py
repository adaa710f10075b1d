"""What turns a reading of the memory into an answer."""
