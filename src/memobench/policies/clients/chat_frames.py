"""The history from which `chat://` picks the frames of a request."""

import msgspec
import numpy as np

from memobench.policies.clients.chat_prompts import HistoryFrame, Part
from memobench.spill import SpilledBytes


class KeptFrames:
    """An episode's frames. Each that shows a change is stored, in a temporary file once they are many."""

    def __init__(self) -> None:
        self._changes = SpilledBytes()
        self._last = b""
        self._steps: list[int] = []
        self._shows: list[int] = []
        """For each frame, the index in `_changes` of what it shows."""

    def __len__(self) -> int:
        return len(self._steps)

    def append(self, frame: HistoryFrame) -> None:
        if (data := msgspec.msgpack.encode((frame.instruction, frame.part))) != self._last:
            self._changes.append(data)
            self._last = data
        self._steps.append(frame.step)
        self._shows.append(len(self._changes) - 1)

    def sample(self, most: int) -> list[HistoryFrame]:
        """Returns at most `most` frames, evenly spread. Frames that show no change are dropped first."""
        rows = np.arange(len(self)) if len(self) <= most else np.unique(self._shows, return_index=True)[1]
        picked = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
        return [self._frame(row) for row in picked]

    def _frame(self, row: int) -> HistoryFrame:
        instruction, part = msgspec.msgpack.decode(self._changes[self._shows[row]], type=tuple[str, Part])
        return HistoryFrame(self._steps[row], instruction, part)
