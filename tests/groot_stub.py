"""A server of our own that asserts the rules of each GR00T version's server, on loopback in a thread."""

import contextlib
import io
import json
import threading
from types import SimpleNamespace

import msgpack
import numpy as np
import zmq

POSE = ["x", "y", "z", "roll", "pitch", "yaw"]
LANGUAGE = "annotation.human.action.task_description"
FORMS = ("n1.5", "n1.6", "n1.6 wrapped", "n1.7", "n1.7 wrapped")
"""`n1.7` is the form that N1.7 has had since May 2026. Before, it had that of `n1.6`."""


def modalities(video=(0,), state=(0,), horizon=16):
    return {
        "video": {"modality_keys": ["image", "wrist_image"], "delta_indices": list(video)},
        "state": {"modality_keys": [*POSE, "gripper"], "delta_indices": list(state)},
        "action": {"modality_keys": [*POSE, "gripper"], "delta_indices": list(range(horizon))},
        "language": {"modality_keys": [LANGUAGE], "delta_indices": [0]},
    }


@contextlib.contextmanager
def zeromq_server(respond):
    """`respond(bytes)` returns the reply's bytes, or None to hang."""
    stop = threading.Event()
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.linger = 0
        port = socket.bind_to_random_port("tcp://127.0.0.1")

        def serve():
            while not stop.is_set():
                if socket.poll(20):
                    if (reply := respond(socket.recv())) is None:
                        return
                    socket.send(reply)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield f"groot://127.0.0.1:{port}"
        finally:
            stop.set()
            thread.join()


@contextlib.contextmanager
def groot_server(model, form="n1.7", config=None, token=None):
    """`model(entry)` returns a chunk in memobench's convention, or a map to send in place of the actions."""
    config, log, endpoints, raw = config or modalities(), [], [], form.startswith("n1.7")

    def encode(array):
        if raw:
            fields = {"nd": True, "type": array.dtype.str, "shape": array.shape, "data": array.tobytes()}
            return {name.encode(): value for name, value in fields.items()}
        np.save(file := io.BytesIO(), array)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    def decode(value):
        if raw and b"nd" in value:
            return np.frombuffer(value[b"data"], value[b"type"]).reshape(value[b"shape"])
        return np.load(io.BytesIO(value["as_npy"])) if not raw and "as_npy" in value else value

    def described(kind, fields):
        if form == "n1.5":
            keys = [key if kind == "language" else f"{kind}.{key}" for key in fields["modality_keys"]]
            fields = json.dumps(fields | {"modality_keys": keys})
        return {"__ModalityConfig__" if raw else "__ModalityConfig_class__": True, "as_json": fields}

    def get_action(data):
        observation, flat = data if form == "n1.5" else data["observation"], form not in ("n1.6", "n1.7")

        def read(kind, key):
            array = observation[f"{kind}.{key}"] if flat else observation[kind][key]
            (array,) = [array] if form == "n1.5" else array
            assert len(array) == len(config[kind]["delta_indices"])
            assert array.dtype == (np.uint8 if kind == "video" else np.float32)
            return array

        (prompt,) = observation[LANGUAGE] if flat else observation["language"][LANGUAGE][0]
        state = np.hstack([read("state", key) for key in config["state"]["modality_keys"]])
        videos = {key: read("video", key) for key in config["video"]["modality_keys"]}
        log.append(SimpleNamespace(prompt=prompt, state=state, keys=set(observation), **videos))
        if not isinstance(actions := model(log[-1]), dict):
            chunk = np.float32(actions)
            chunk[:, -1] = (1 - chunk[:, -1]) / 2
            columns = chunk.T[..., None] if form == "n1.5" else chunk.T[:, None, :, None]
            actions = dict(zip(("action." * flat + key for key in [*POSE, "gripper"]), columns, strict=True))
        return actions if form == "n1.5" else [actions, {"notes": {"belief": "red"}}]

    def respond(message):
        request = msgpack.unpackb(message, object_hook=decode)
        endpoints.append(name := request["endpoint"])
        try:
            assert request.get("api_token") == token, "Unauthorized: Invalid API token"
            if name == "get_modality_config":
                reply = {kind: described(kind, fields) for kind, fields in config.items()}
            else:
                reply = {} if name == "reset" else get_action(request["data"])
        except Exception as error:
            reply = {"error": str(error)}
        return msgpack.packb(reply, default=encode)

    with zeromq_server(respond) as spec:
        yield SimpleNamespace(spec=spec, log=log, endpoints=endpoints)
