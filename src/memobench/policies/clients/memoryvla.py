"""`memoryvla://`: MemoryVLA's `/process_frame` route, whose only reset is a flag on the first frame."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Frame
from memobench.policies.clients.base import ArmOptions, WatchingPolicy, from_openness
from memobench.policies.transport.codec import png
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.http import Http
from memobench.policies.transport.timeouts import ReplyTimeout


class MemoryVlaOptions(ArmOptions, frozen=True, kw_only=True):
    history: Annotated[int, msgspec.Meta(ge=1, le=10)] = 10
    """Steps between the queries of a watch segment."""

    @property
    def stateful(self) -> bool:
        return True


class MemoryVlaPolicy(WatchingPolicy):
    default_port = 2345
    options_type = MemoryVlaOptions

    def __init__(self, endpoint: Endpoint, options: MemoryVlaOptions, patience: ReplyTimeout) -> None:
        super().__init__(endpoint, options, patience)
        self.history = options.history
        self._http = Http(endpoint, patience)
        self._fresh = True

    def reset(self) -> None:
        self._fresh = True

    def query(self, frame: Frame, prompt: str) -> NDArray[np.float64]:
        # The server opens these with Pillow, so a PNG reaches the model as exact RGB.
        images = {"image": frame.image, "image_wrist": frame.wrist_image}
        reply = self._http.request(
            "POST",
            "/process_frame",
            data={"text": prompt, "episode_first_frame": str(self._fresh)},
            files={
                name: (f"{name}.png", png(self.picture(image)), "image/png") for name, image in images.items()
            },
        )
        self._fresh = False
        return from_openness(self.chunk(self.field(reply, "response")))

    def close(self) -> None:
        self._http.close()
