"""The varied look's drawings, in millimetres, of the kinds whose plain ones an image model does not name."""

from collections.abc import Callable

from memobench.core.scene import Colour, Shape

REDRAWN: dict[str, list[Shape] | Callable[[Colour], list[Shape]]] = {}
"""By noun. For a kind whose name starts with a colour, the drawing is a function of that colour."""
