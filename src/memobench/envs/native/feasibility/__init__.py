"""Refuses a task that cannot be done, before any episode is played, with its file, line and cause."""
