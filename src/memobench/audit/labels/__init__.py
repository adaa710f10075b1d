"""Lets raters label each checkpoint's operation without seeing ours, and measures how well they agree."""
