"""`oft://`: OpenVLA-OFT's `/act` route, which takes JSON with arrays in json-numpy's encoding."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Observation
from memobench.policies.clients.base import ArmOptions, ServerPolicy, convert_gripper_openness
from memobench.policies.clients.failures import describe_reply, holds_numbers
from memobench.policies.transport.codec import array_from
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.http import HttpClient
from memobench.policies.transport.timeouts import ReplyTimeout


class OftPolicy(ServerPolicy):
    default_port = 8777
    options_type = ArmOptions

    def __init__(self, endpoint: Endpoint, options: ArmOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self._http = HttpClient(endpoint, timeout)

    def act(self, observation: Observation) -> NDArray[np.float64]:
        request = {
            "full_image": _encode(self.prepare_image(observation.image)),
            "wrist_image": _encode(self.prepare_image(observation.wrist_image)),
            "state": _encode(observation.state),
            "instruction": observation.prompt,
        }
        reply = self._http.request("POST", "/act", json=request)
        try:
            actions = [_decode(row) for row in reply] if isinstance(reply, list) else _decode(reply)
        except (KeyError, TypeError, ValueError) as error:
            raise self.endpoint.error(f"sent a malformed array ({self.endpoint.quote(error)}).") from error
        if not holds_numbers(actions):  # On an exception it sends "error" with status 200.
            raise self.endpoint.error(
                f"answered {self.endpoint.quote_error(describe_reply(reply))}. Look at its log, and check "
                "that it was started with --num_images_in_input 2."
            )
        return convert_gripper_openness(checked_chunk(actions, self.action_mode))

    def close(self) -> None:
        self._http.close()


def _encode(array: NDArray[Any]) -> dict[str, object]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"__numpy__": data, "dtype": array.dtype.str, "shape": array.shape}


def _decode(value: object) -> object:
    if isinstance(value, dict) and "__numpy__" in value:
        return array_from(base64.b64decode(value["__numpy__"]), value["dtype"], value["shape"])
    return value
