"""Writes results as text, HTML and video. A report is a list of sections, and each format has one writer."""
