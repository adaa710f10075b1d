"""Searches for a shortcut: a way to pass a checkpoint by keeping one frame of the video.

It works on the poses that a script intends, with no physics and no rendering. `video` lists those poses,
`readings` says which option a frame names, `moments` says which frames a reader might keep, and `search`
finds the best pair of a moment and a reading.
"""
