"""The order in which episodes are put in play when many are played at once.

No two twins of a scene are ever in play together, since a policy could then use what one shows to rule out an
answer in the other. They are played in the order of their indices, which `metrics.leaks` relies on.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from itertools import islice

from memobench.results.plan import EpisodeId
from memobench.runner.episode_order import MAX_SCENES

_Scene = tuple[str, int]


class SceneQueue:
    """The episodes that wait, by scene.

    Args:
        twins: For each task, how many consecutive episodes share a scene.
    """

    def __init__(self, keys: Iterable[EpisodeId], twins: Mapping[str, int]) -> None:
        self._twins = twins
        scenes: dict[_Scene, deque[EpisodeId]] = {}
        for key in sorted(keys, key=lambda key: key.number):
            scenes.setdefault(self._scene(key), deque()).append(key)
        ranks = {task: rank for rank, task in enumerate(twins)}
        # The scenes with the most twins take longest, so they go first and batches stay full to the end.
        order = sorted(
            scenes, key=lambda scene: (-self._twins.get(scene[0], 1), ranks.get(scene[0], 0), scene)
        )
        self._waiting = {scene: scenes[scene] for scene in order}
        self._in_play: set[_Scene] = set()
        self._last_played: dict[_Scene, int] = {}
        self._ended = 0
        self._failed_alone: set[EpisodeId] = set()
        self._postponed: dict[str, int] = {}
        self.suspects: dict[EpisodeId, int] = {}
        """Episodes that have failed, each with the most episodes that its model may hold while it is in play.
        They are played last."""

    def __bool__(self) -> bool:
        return bool(self._waiting or self.suspects)

    @property
    def scenes(self) -> int:
        """How many episodes could be in play at once."""
        return len(self._waiting.keys() | self._in_play | set(map(self._scene, self.suspects)))

    def take(self, in_play: int) -> tuple[EpisodeId, int | None] | None:
        """Returns an episode that may join `in_play` others on a model, with its limit if it has one."""
        untried = [key for key in self.suspects if key not in self._failed_alone]
        # A task that always fails must not have the model given up before the suspects have had their turn.
        if not self._waiting or (untried and next(iter(self._waiting))[0] in self._postponed):
            free = (key for key in untried or self.suspects if self._scene(key) not in self._in_play)
            key = max(free, key=self.suspects.__getitem__, default=None)
            if key is None or self.suspects[key] <= in_play:
                return None
            self._in_play.add(self._scene(key))
            return key, self.suspects.pop(key)
        # A few scenes take turns, as in `episode_order`, so that no twin comes straight after the last.
        next_few = islice((scene for scene in self._waiting if scene not in self._in_play), MAX_SCENES)
        if (scene := min(next_few, key=self._last_use, default=None)) is None:
            return None
        self._in_play.add(scene)
        key = self._waiting[scene].popleft()
        if not self._waiting[scene]:
            del self._waiting[scene]
        return key, None

    def ended(self, key: EpisodeId) -> None:
        """Notes that an episode is no longer in play."""
        self._ended += 1
        self._in_play.discard(self._scene(key))
        self._last_played[self._scene(key)] = self._ended

    def put_back(self, key: EpisodeId) -> None:
        """Makes an episode the next of its scene again."""
        self._waiting.setdefault(self._scene(key), deque()).appendleft(key)

    def failed_alone(self, key: EpisodeId) -> None:
        """Moves the scenes of the episode's task to the end."""
        self._failed_alone.add(key)
        self._postponed[key.task] = self._ended
        for scene in [scene for scene in self._waiting if scene[0] == key.task]:
            self._waiting[scene] = self._waiting.pop(scene)

    def _last_use(self, scene: _Scene) -> tuple[int, int]:
        return self._postponed.get(scene[0], 0), self._last_played.get(scene, 0)

    def _scene(self, key: EpisodeId) -> _Scene:
        return key.task, key.number // self._twins.get(key.task, 1)
