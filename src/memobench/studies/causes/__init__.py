"""Finds why a policy fails, from the runs of the causes study."""
