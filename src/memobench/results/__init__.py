"""Run folders: their plan, their files, and reading them back."""
