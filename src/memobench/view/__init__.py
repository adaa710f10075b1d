"""`memobench view`: a local page that draws any episode of a run on demand."""
