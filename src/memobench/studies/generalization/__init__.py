"""The generalization study: the same episodes with seen and with held-out rooms, objects and wordings."""
