"""Servers for the dialects, on loopback in threads of the test's process.

Each one asserts its project's rules, logs what its model is shown in `log`, and returns the chunks that
`model(entry)` gives, converted from memobench's convention to its own. The vla-eval one is the real class.
"""

import base64
import contextlib
import email.parser
import email.policy
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import PIL.Image
from openpi_client import msgpack_numpy
from websockets.sync.server import serve


def closing_gripper(width):
    """A model that holds still, and closes the gripper at the second action only."""
    chunk = np.zeros((8, width))
    chunk[:, -1] = [-1, 1, -1, -1, -1, -1, -1, -1]
    return lambda _: chunk


def with_gripper(chunk, *, shut, opened):
    chunk = np.array(chunk, float)
    chunk[:, -1] = np.where(np.isnan(chunk[:, -1]), np.nan, np.where(chunk[:, -1] > 0, shut, opened))
    return chunk


@contextlib.contextmanager
def in_thread(server, **options):
    thread = threading.Thread(target=server.serve_forever, kwargs=options, daemon=True)
    thread.start()
    with server:
        try:
            yield server.socket.getsockname()[1]
        finally:
            server.shutdown()
            thread.join()


@contextlib.contextmanager
def http_server(dialect, respond, tls=None):
    """`respond(request)` returns JSON, or (status, headers, bytes). A broken rule is raised at the exit."""
    broken, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(
                SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
            )
            try:
                reply = respond(requests[-1])
            except Exception as error:
                broken.append(error)
                reply = (500, {}, repr(error).encode())
            status, headers, data = (
                reply if isinstance(reply, tuple) else (200, {}, json.dumps(reply).encode())
            )
            with contextlib.suppress(OSError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    with in_thread(server, poll_interval=0.02) as port:
        yield SimpleNamespace(spec=f"{dialect}://127.0.0.1:{port}", requests=requests, log=[])
    if broken:
        raise broken[0]


def check_image(image):
    assert image.dtype == np.uint8
    assert image.shape == (len(image), len(image), 3)
    return image


@contextlib.contextmanager
def oft_server(model):
    def decode(value):
        if "__numpy__" not in value:
            return value
        return np.frombuffer(base64.b64decode(value["__numpy__"]), value["dtype"]).reshape(value["shape"])

    def respond(request):
        assert (request.method, request.path) == ("POST", "/act")
        assert request.headers["Content-Type"] == "application/json"
        body = json.loads(request.body, object_hook=decode)
        (wrist,) = [value for key, value in body.items() if "wrist" in key]
        assert body["state"].shape == (8,)
        entry = SimpleNamespace(
            image=check_image(body["full_image"]),
            wrist=check_image(wrist),
            state=body["state"],
            prompt=body["instruction"],
        )
        server.log.append(entry)
        rows = with_gripper(model(entry), shut=0.02, opened=0.98)
        return [
            {"__numpy__": base64.b64encode(row).decode(), "dtype": "<f8", "shape": [len(row)]} for row in rows
        ]

    with http_server("oft", respond) as server:
        yield server


@contextlib.contextmanager
def memoryvla_server(model):
    def respond(request):
        assert (request.method, request.path) == ("POST", "/process_frame")
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        parts = list(
            email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + request.body).iter_parts()
        )
        form = {part.get_param("name", header="Content-Disposition"): part for part in parts}
        assert {name for name, part in form.items() if part.get_filename()} == {"image", "image_wrist"}
        data = {name: part.get_payload(decode=True) for name, part in form.items()}
        image, wrist = (
            check_image(np.asarray(PIL.Image.open(io.BytesIO(data[k])))) for k in ("image", "image_wrist")
        )
        first = {b"True": True, b"False": False}[data["episode_first_frame"]]
        assert first or server.log, "the memory was never reset"
        server.log.append(
            SimpleNamespace(image=image, wrist=wrist, prompt=data["text"].decode(), first=first)
        )
        rows = with_gripper(model(server.log[-1]), shut=0, opened=1).tolist()
        return {"response": rows if len(rows) > 1 else rows[0]}

    with http_server("memoryvla", respond) as server:
        yield server


@contextlib.contextmanager
def robomme_server(model):
    """Each entry has the whole `memory` at that query, and `video`, the length of its prompt video."""
    log, broken = [], []
    state = SimpleNamespace(memory=None, video=0, queries=0)

    def answer(request):
        if request.get("reset"):
            state.memory, state.video, state.queries = [], 0, 0
            return {"reset_finished": True, "reset_time_ms": 0.1}
        assert state.memory is not None, "no reset came first"
        if request.get("add_buffer"):
            assert set(request) == {"add_buffer", "images", "state", "exec_start_idx"}
            images, start = request["images"], request["exec_start_idx"]
            assert images.shape[1] == 1
            assert (request["state"].shape, request["state"].dtype) == ((len(images), 8), np.float32)
            present = len(state.memory) + len(images) - 1
            assert start == present or (state.memory and start == 0)
            state.memory += [check_image(views[0]) for views in images]
            state.video = start or state.video
            return {"add_buffer_finished": True, "add_buffer_time_ms": 0.1}
        assert np.array_equal(state.memory[-1], request["observation/image"]), (
            "the buffer must end at the present"
        )
        assert request.get("simple_subgoal") == request.get("grounded_subgoal")
        entry = SimpleNamespace(
            image=request["observation/image"],
            wrist=check_image(request["observation/wrist_image"]),
            state=request["observation/state"],
            prompt=request["prompt"],
            subgoal=request.get("simple_subgoal"),
            memory=list(state.memory),
            video=state.video,
            first=not state.queries,
        )
        state.queries += 1
        log.append(entry)
        return {"actions": with_gripper(model(entry), shut=-1, opened=1), "infer_time_ms": 0.1}

    def converse(connection):
        connection.send(msgpack_numpy.packb({}))
        for data in connection:
            try:
                reply = msgpack_numpy.packb(answer(msgpack_numpy.unpackb(data)))
            except Exception as error:
                broken.append(error)
                reply = repr(error)
            connection.send(reply)

    try:
        with in_thread(serve(converse, "127.0.0.1", 0, max_size=None, compression=None)) as port:
            yield SimpleNamespace(spec=f"robomme://127.0.0.1:{port}", log=log)
    finally:
        if broken:
            raise broken[0]


@contextlib.contextmanager
def vla_eval_server(
    model, *, chunk_size=None, action_spec=None, params=None, shut=1, opened=-1, name="Server"
):
    """`events` lists the starts and ends of episodes. With a `chunk_size`, vla-eval buffers the actions."""
    from vla_eval.api import serve_background
    from vla_eval.model_servers.predict import PredictModelServer

    log, events = [], []

    class Server(PredictModelServer):
        def predict(self, obs, ctx):
            image, wrist = map(check_image, obs["images"].values())
            entry = SimpleNamespace(
                image=image,
                wrist=wrist,
                state=obs["states"],
                prompt=obs["task_description"],
                first=ctx.step == 0,
            )
            log.append(entry)
            return {"actions": with_gripper(model(entry), shut=shut, opened=opened)}

        async def on_episode_start(self, config, ctx):
            events.append(("start", config))
            await super().on_episode_start(config, ctx)

        async def on_episode_end(self, result, ctx):
            events.append(("end", result))
            await super().on_episode_end(result, ctx)

        def get_action_spec(self):
            return action_spec or {}

        def get_observation_spec(self):
            return {}

        def get_observation_params(self):
            return params or {}

    Server.__name__ = name
    with serve_background(Server(chunk_size=chunk_size)) as handle:
        yield SimpleNamespace(
            spec=handle.url.replace("ws://", "vla-eval://"), url=handle.url, log=log, events=events
        )
