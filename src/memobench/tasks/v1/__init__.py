"""Version 1 of each task that has a later version. `NAME@1` selects it.

These files must not change what they do: they are kept so that published numbers can be repeated.
"""
