"""Checks of a machine and a policy, to run before a long evaluation."""
