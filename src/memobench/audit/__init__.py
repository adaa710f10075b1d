"""Checks that a task needs memory, and that agents with planted faults get the right diagnosis."""
