"""The simple ways to read an option off one frame, such as "the one that is lit"."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from memobench.audit.shortcuts.video import Mask, Video, distances
from memobench.core.scene import Array
from memobench.sim.entities import Drawer
from memobench.sim.watch_props import CARD, PROPS
from memobench.tasks.nominal_state import Values
from memobench.tasks.subtasks import Fetch, Open, Press, Put, Subtask

ANY_EVENT = "pointed at, touched, lit or written on a card"
"""The reading that cannot tell one kind of event from another, and so not a write from a decoy."""
_TOUCH, _LIT_FROM, _HELD_UP, _SAME_SPOT = 0.06, 0.25, 0.15, 0.03
"""Distances in metres."""
_ORDINALS = ("second", "third", "fourth", "fifth")


class Readings:
    """Reads every frame of a video. A reading has shape (F, C): whether a frame names each of C choices.

    A reading uses only what can be seen, so it cannot tell identical items apart.

    Args:
        video: The script's video.
        choices: The subtask that makes each choice, by label.
        at_decision: The value of each channel at the decision.
    """

    def __init__(self, video: Video, choices: Mapping[str, Subtask], at_decision: Values) -> None:
        self._video, self._labels, self._subtasks = video, list(choices), list(choices.values())
        self._at_decision, self._shape = at_decision, (len(video.poses), len(choices))
        self._kinds = np.array([each.item.kind if isinstance(each, Fetch) else "" for each in self._subtasks])

    def __iter__(self) -> Iterator[tuple[str, Mask]]:
        """Yields each reading's description, which follows the words "the option that is", and its result."""
        video = self._video
        touched, lit, on_card = self._nearest(*video.hands, _TOUCH), self._lit(), self._on_card()
        yield ANY_EVENT, self._or_logged(touched & video.move_ends[:, None] | lit | on_card)
        yield "under the hand", touched
        yield "nearest the hand", self._nearest(*video.hands, np.inf)
        yield "lit", lit
        yield "written on the card", on_card
        yield "not as it is at the decision", self._displaced()
        yield from self._occupancy()
        if any(self._kinds):
            yield from self._whereabouts()

    @cached_property
    def _final(self) -> Array:
        """Where each choice's item, place, handle or button is at the decision, (C, 3)."""
        state = self._at_decision
        return np.array(
            [
                state[each.item.name][:3] if isinstance(each, Fetch) else each.target(state)
                for each in self._subtasks
            ]
        )

    @cached_property
    def _points(self) -> Array:
        """Where each choice is in each frame, (F, C, 3). Identical items are known by their spots."""
        points, kinds = np.tile(self._final, (self._shape[0], 1, 1)), self._video.items[0]
        for column, subtask in enumerate(self._subtasks):
            if isinstance(subtask, Fetch) and kinds.count(subtask.item.kind) == 1:
                points[:, column] = self._video.position(subtask.item.name)
            elif isinstance(subtask, Open) and isinstance(drawer := subtask.control, Drawer):
                points[:, column] += np.outer(self._travel(drawer.part.name), drawer.part.joint.axis)
        return points

    @cached_property
    def _surfaces(self) -> Array:
        """As `_points`, but with a drawer's inside in place of its handle."""
        points = self._points.copy()
        for column, subtask in enumerate(self._subtasks):
            if isinstance(subtask, Open) and isinstance(subtask.control, Drawer):
                points[:, column] += (
                    subtask.control.inside.anchor.point(self._at_decision) - self._final[column]
                )
        return points

    @cached_property
    def _in_view(self) -> Mask:
        return self._video.visible(self._points)

    def _travel(self, part: str) -> Array:
        """Returns how far a joint is from its value at the decision, in each frame."""
        return self._video.value(part) - float(self._at_decision[part][0])

    def _nearest(self, pointers: Array, active: Mask, radius: float) -> Mask:
        """Names the choice nearest to each active pointer, seen from above, if it is within `radius`."""
        gaps = np.minimum(*(distances(pointers[..., :2], p[..., :2]) for p in (self._points, self._surfaces)))
        gaps = np.where(self._in_view[:, None], gaps, np.inf)
        nearest = (gaps == gaps.min(axis=-1, keepdims=True)) & (gaps < radius)
        return np.asarray((nearest & active[..., None]).any(axis=1))

    def _lit(self) -> Mask:
        return self._nearest(*self._video.lights, _LIT_FROM)

    def _on_card(self) -> Mask:
        """Names the choices whose words are on the card, apart from those that all of their kind share."""
        video, named = self._video, np.zeros(self._shape, bool)
        labels = [set(label.split()) for label in self._labels]
        types = [type(subtask) for subtask in self._subtasks]
        own = [
            words
            - set.intersection(*(other for other, its in zip(labels, types, strict=True) if its is kind))
            for words, kind in zip(labels, types, strict=True)
        ]
        held_up = np.abs(video.position(CARD.name)[:, 1]) < _HELD_UP
        for number, text in enumerate(video.scene.cards):
            matched = np.array([len(words) * (words <= set(text.split())) for words in own])
            named[held_up & (video.value("card:text") == number)] = matched == max(1, matched.max())
        return named

    def _or_logged(self, named: Mask) -> Mask:
        """Adds the events whose value is a choice's label, each in the last frame of its cue."""
        for segment in self._video.segments:
            for event in segment.watch.events:
                if event.cue is not None and (label := str(event.value)) in self._labels:
                    named[segment.frames[event.cue.stop - 1], self._labels.index(label)] = True
        return named

    def _displaced(self) -> Mask:
        """Names the items that are missing from their final spots, and the joints that have other values."""
        kinds, points, _ = self._video.items
        spots = np.broadcast_to(self._final, (*self._shape, 3))
        there = (distances(spots, points) < _SAME_SPOT) & (self._kinds[:, None] == np.array(kinds, str))
        named: Mask = (self._kinds != "") & self._video.visible(spots) & ~there.any(axis=-1)
        for column, subtask in enumerate(self._subtasks):
            if isinstance(subtask, Open | Press):
                part = (subtask.control if isinstance(subtask, Open) else subtask.button).part
                named[:, column] = np.abs(self._travel(part.name)) > part.joint.limits[1] / 4
        return named

    def _occupancy(self) -> Iterator[tuple[str, Mask]]:
        """Yields the readings of which places hold an item. The option's own item does not count."""
        kinds, points, seen = self._video.items
        holds = (distances(self._surfaces[..., :2], points[..., :2]) < _TOUCH) & seen[:, None]
        holds &= self._kinds[:, None] != np.array(kinds, str)
        yield "the place of some item", np.asarray(holds.any(axis=-1))
        empty = ~holds.any(axis=-1) & self._video.visible(self._surfaces) & (self._kinds == "")
        yield "the only empty place", empty & (empty.sum(axis=1, keepdims=True) == 1)
        if isinstance(put := self._subtasks[0], Put) and not isinstance(put, Fetch):
            own = np.array([kind == put.item.kind for kind in kinds])
            yield "the place of the item to be put down", np.asarray(holds[..., own].any(axis=-1))

    def _whereabouts(self) -> Iterator[tuple[str, Mask]]:
        """Yields the readings of where the options' items are."""
        video, (_, points, seen) = self._video, self._video.items
        yield "in view", self._in_view
        props = {prop.name for prop in PROPS}
        places = [b.name for b in video.scene.bodies if not b.mass and b.name not in props]
        centres = np.stack([video.position(name) for name in places], axis=1)
        gaps = distances(self._points[..., :2], centres[..., :2])
        on = (gaps == gaps.min(axis=-1, keepdims=True)) & (gaps < 0.1) & self._in_view[..., None]
        for number, name in enumerate(places):
            yield f"on the {name}", on[..., number]
        same_pile = distances(self._points[..., :2], points[..., :2]) < _SAME_SPOT
        lower = points[:, None, :, 2] < self._points[..., 2:] - 0.005
        below = (same_pile & lower & seen[:, None]).sum(axis=-1)
        for count, ordinal in enumerate(_ORDINALS, start=1):
            yield f"{ordinal} from the bottom of a stack", (below == count) & self._in_view
