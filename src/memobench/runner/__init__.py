"""Many episodes: the plan, the store, resuming and workers."""
