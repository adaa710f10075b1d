"""openpi's real server class, in its own process, around a stand-in model.

    with OpenpiServer("nan", after=3) as server:
        evaluate(server.spec, ...)
        server.kill(); server.start()   # The same port.
        server.requests()               # For each request, its keys; an array is {shape, dtype, digest}.

The model returns `horizon` actions that hold the arm still, with the gripper open. Its behaviour applies to
`times` requests (all, by default) once `after` requests have been answered normally:

    still        nothing else
    nan          a NaN among the actions
    misshapen    actions of width 5
    keyless      a reply without `actions`
    oversized    a reply of 20 MiB
    raise        an exception, as when the GPU is out of memory
    block        sleep for `seconds` on the event loop, as a compiling model does
    die          end the process without a word
    echo         actions that depend on the image and the state, so that a wrong input changes the episode
    replay       the next array of the `.npz` file `chunks`
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from server_process import ServerProcess


class OpenpiServer(ServerProcess):
    def __init__(self, behaviour="still", *, after=0, times=None, seconds=0.0, horizon=10, chunks=None):
        config = {"after": after, "times": times, "seconds": seconds, "horizon": horizon, "chunks": chunks}
        super().__init__(__file__, "openpi", behaviour=behaviour, **config)


def digest(array):
    return hashlib.sha1(np.ascontiguousarray(array).tobytes()).hexdigest()[:16]


def describe(value):
    """A request as JSON. `rows` has a digest for each frame of a stack of images."""
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if not isinstance(value, np.ndarray):
        return value
    summary = {"shape": list(value.shape), "dtype": str(value.dtype), "digest": digest(value)}
    if value.ndim > 3:
        summary["rows"] = [digest(row) for row in value]
    if value.ndim < 3:
        summary["values"] = value.tolist()
    return summary


def log_request(folder, request):
    with Path(folder, "requests.jsonl").open("a") as log:
        log.write(json.dumps(describe(request)) + "\n")


class StandIn:
    def __init__(self, config):
        self.config = config
        self.count = 0

    def infer(self, observation):
        config = self.config
        log_request(config["folder"], observation)
        turn, self.count = self.count - config["after"], self.count + 1
        actions = np.tile(np.float32([0, 0, 0, 0, 0, 0, -1]), (config["horizon"], 1))
        active = turn >= 0 and (config["times"] is None or turn < config["times"])
        match config["behaviour"] if active else "still":
            case "still":
                pass
            case "nan":
                actions[0, 2] = np.nan
            case "misshapen":
                actions = actions[:, :5]
            case "keyless":
                return {"action": actions}
            case "oversized":
                return {"actions": actions, "attention": np.zeros(20 << 20, np.uint8)}
            case "raise":
                raise RuntimeError("CUDA out of memory")
            case "block":
                time.sleep(config["seconds"])
            case "die":
                os._exit(1)
            case "echo":
                seed = digest(observation["observation/image"]) + digest(observation["observation/state"])
                actions[:, :3] = np.random.default_rng(int(seed, 16)).uniform(-0.2, 0.2, 3)
            case "replay":
                with np.load(config["chunks"]) as chunks:
                    actions = chunks[f"arr_{turn}"]
            case other:
                raise ValueError(f"Unknown behaviour {other!r}")
        return {"actions": actions}


if __name__ == "__main__":
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    config = json.loads(sys.argv[1])
    WebsocketPolicyServer(StandIn(config), "127.0.0.1", config["port"]).serve_forever()
