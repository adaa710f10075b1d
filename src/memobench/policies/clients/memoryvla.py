"""`memoryvla://`: MemoryVLA's `/process_frame` route, whose only reset is a flag on the first frame."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Frame
from memobench.policies.clients.base import ArmOptions, WatchAsQueryPolicy, convert_gripper_openness
from memobench.policies.transport.codec import encode_png
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.http import HttpClient
from memobench.policies.transport.timeouts import ReplyTimeout


class MemoryVlaOptions(ArmOptions, frozen=True, kw_only=True):
    history: Annotated[int, msgspec.Meta(ge=1, le=10)] = 10
    """The number of steps between the queries of a watch segment."""

    @property
    def stateful(self) -> bool:
        return True


class MemoryVlaPolicy(WatchAsQueryPolicy):
    default_port = 2345
    options_type = MemoryVlaOptions

    def __init__(self, endpoint: Endpoint, options: MemoryVlaOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.history = options.history
        self._http = HttpClient(endpoint, timeout)
        self._first_query = True

    def reset(self) -> None:
        self._first_query = True

    def query(self, frame: Frame, prompt: str, notes: dict[str, object]) -> NDArray[np.float64]:
        # The server opens these with Pillow, so a PNG reaches the model as exact RGB.
        images = {"image": frame.image, "image_wrist": frame.wrist_image}
        reply = self._http.request(
            "POST",
            "/process_frame",
            data={"text": prompt, "episode_first_frame": str(self._first_query)},
            files={
                name: (f"{name}.png", encode_png(self.prepare_image(image)), "image/png")
                for name, image in images.items()
            },
        )
        self._first_query = False
        self.read_notes(reply, notes)
        return convert_gripper_openness(self.reply_chunk(reply, "response"))

    def close(self) -> None:
        self._http.close()
