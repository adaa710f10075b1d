"""Runs the episodes of a plan on a pool of workers, locally or on Ray, and retries those that fail."""
