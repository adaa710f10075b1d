"""Proves by machine that a task needs memory, and that the judge names planted faults rightly."""
