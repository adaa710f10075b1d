"""memobench's own simulator as an env, with its judge, its expert and its `Suite`."""
