"""One stored episode, kept in memory while the page asks for its pictures, queries and actions."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property

import msgspec
import numpy as np

from memobench.core.episode_log import EpisodeLog
from memobench.core.policy import Frame
from memobench.core.record import EpisodeRecord
from memobench.core.scene import CAMERAS, Camera, Image
from memobench.core.settings import Modes
from memobench.envs.suites import open_replay
from memobench.errors import UsageError
from memobench.report.episode_details import EpisodeDetail, episode_detail
from memobench.results.run import Run
from memobench.view.query_view import QueryView, action_names, describe_declaration, query_view

RESOLUTION = 384


class LogView(msgspec.Struct):
    declared: str
    sent: list[int]
    """The steps of this episode whose frame was sent to the policy."""


class LiveDetail(EpisodeDetail, kw_only=True):
    log: LogView | None
    no_log: str
    """Why there is no log."""


class Actions(msgspec.Struct):
    columns: Sequence[str]
    actions: list[list[float] | None]
    """None at a watched step."""


class OpenEpisode:
    """Raises `UsageError` for what is missing or damaged, and `IndexError` for a number out of range."""

    def __init__(self, run: Run, record: EpisodeRecord) -> None:
        self._run, self._record, self._replay = run, record, ExitStack()
        self._trace = run.trace(record.task, record.index)
        self._by_state = Modes.of(run.plan.settings).state_observations
        self._log: EpisodeLog | None = None
        self._no_log = ""
        try:
            self._log = run.log(record.task, record.index)
        except UsageError as error:
            self._no_log = str(error)

    def close(self) -> None:
        self._replay.close()

    def detail(self) -> LiveDetail:
        log = self._log
        shared = msgspec.structs.asdict(episode_detail(self._record, self._trace, log))
        if log is None:
            return LiveDetail(**shared, log=None, no_log=self._no_log)
        shared["queries"] = tuple(query.step for query in log.queries)
        sent = np.unique(log.steps[~log.from_twin]).tolist()
        return LiveDetail(**shared, log=LogView(describe_declaration(log, self._by_state), sent), no_log="")

    def picture(self, step: int) -> Image:
        """Returns both cameras' views side by side, at a size for people."""
        return np.hstack([self._draw(range(self._trace.steps + 1)[step], camera) for camera in CAMERAS])

    def query(self, number: int) -> QueryView:
        if self._log is None:
            raise UsageError(self._no_log)
        return query_view(self._log, number, self._frames.__getitem__ if self._by_state else None)

    def sent_image(self, position: int, camera: Camera) -> Image:
        """Returns an image of one of the frames, exactly as the policy was sent it."""
        frame = self._frames[position]
        image = frame.image if camera == "agentview" else frame.wrist_image
        if image is None:
            raise IndexError(camera)
        return image

    def actions(self, start: int, stop: int) -> Actions:
        trace = self._trace
        rows = zip(trace.actions[start:stop].tolist(), trace.watching[start:stop], strict=True)
        return Actions(action_names(trace.actions.shape[1]), [None if seen else row for row, seen in rows])

    @cached_property
    def _draw(self) -> Callable[[int, Camera], Image]:
        return self._replay.enter_context(open_replay(self._trace, RESOLUTION))

    @cached_property
    def _frames(self) -> Sequence[Frame]:
        return self._run.frames(self._record.task, self._record.index)
