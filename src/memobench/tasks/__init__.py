"""Scripts, events, checkpoints and skills, and the tasks that are written with them."""
