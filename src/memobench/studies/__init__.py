"""Whole experiments: several runs of one policy that differ in one thing."""
