"""Computes rates, intervals, the diagnosis and paired comparisons from episode records."""
