"""The tasks of `memobench study span`: one for each rung of each axis."""
