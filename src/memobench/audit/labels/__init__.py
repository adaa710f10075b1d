"""Blind relabelling of the checkpoints, and how well raters agree."""
