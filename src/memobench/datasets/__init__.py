"""Demonstrations: collecting them, and exporting them for trainers."""
