"""The built-in tasks, in one package for each family, and the parts from which a task is written.

A task is a function that fills in a `Script`. The result is an `EpisodeSpec`, which the environment runs.
"""
