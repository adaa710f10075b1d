import socket
from contextlib import closing

import numpy as np
import pytest
from openpi_client import msgpack_numpy
from server_process import serving
from synthetic_frames import connected, observation
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from memobench.cli.main import main
from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.envs.native.run_episode import run_episode
from memobench.errors import InfrastructureError, PolicyError, UsageError
from memobench.tasks.registry import find_task

SOURCE = '''
import zlib
import numpy as np
from memobench.core.policy import Policy

class Remembering(Policy):
    """Its actions depend on every field of everything that it has been given since the reset."""

    history = 7
    history_cameras = ("agentview",)

    def reset(self):
        self.memory = 0

    def observe(self, frame):
        words = repr((frame.instruction, frame.watching)).encode()
        for part in (frame.image, frame.state, frame.joints, words):
            self.memory = zlib.crc32(part, self.memory)

    def act(self, observation):
        if observation.instruction == "Crash.":
            raise MemoryError("out of memory")
        self.observe(observation)
        words = repr((observation.prompt, observation.memory)).encode()
        seed = zlib.crc32(observation.wrist_image.tobytes() + words)
        chunk = np.random.default_rng([self.memory, seed]).uniform(-0.1, 0.1, (40, 7))
        return chunk * np.nan if observation.instruction == "Diverge." else chunk
'''


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "remembering.py"
    path.write_text(SOURCE)
    return f"py:{path}:Remembering"


@pytest.fixture(scope="module")
def served(local):
    with serving(local) as spec:
        yield spec


def actions(spec):
    settings = Settings(replan=40, resolution=32, memory=("oracle",))
    with closing(load_policy(spec)) as policy:
        return [
            run_episode(find_task("pointed-out"), index, policy, settings)[1].actions.tolist()
            for index in (0, 1)
        ]


def test_a_served_policy_acts_exactly_as_it_does_locally(local, served):
    expected = actions(local)
    assert expected[0] != expected[1]
    assert served.endswith("?history=7")
    assert actions(served) == expected
    with serving(local, "--protocol", "robomme") as spec:
        assert spec.startswith("robomme://127.0.0.1:")
        assert actions(spec) == expected


def test_a_spec_that_would_drop_the_history_is_refused(served):
    with pytest.raises(UsageError, match="needs history=7"):
        connected(served.partition("?")[0])


def test_two_episodes_never_share_one_memory(served):
    with connected(served) as first, connected(served) as second:
        first.act(observation())
        second.act(observation())
        with pytest.raises(InfrastructureError, match="Another client has begun an episode"):
            first.act(observation())


def test_errors_keep_their_class_through_the_server(served):
    with connected(served) as policy:
        with pytest.raises(PolicyError, match="NaN"):
            policy.act(observation(instruction="Diverge."))
        with pytest.raises(
            InfrastructureError,
            match=r'error: MemoryError: out of memory\nTraceback(?s:.*)remembering.py", line',
        ):
            policy.act(observation(instruction="Crash."))
        policy.reset()
        assert policy.act(observation()).shape == (40, 7)


@pytest.mark.parametrize(("protocol", "width"), [("openpi", 7), ("robomme", 8)])
def test_another_client_with_openpis_own_codec(protocol, width):
    seen = observation()
    request = {
        "observation/image": seen.image,
        "observation/wrist_image": seen.wrist_image,
        "observation/state": seen.state.astype(np.float64),
        "prompt": "Go.",
    }
    with serving("random", "--protocol", protocol) as spec:
        assert "?" not in spec
        url = spec.replace(protocol, "ws")
        with connect(url, proxy=None) as connection:
            assert isinstance(msgpack_numpy.unpackb(connection.recv()), dict)
            connection.send(msgpack_numpy.packb(request))
            assert msgpack_numpy.unpackb(connection.recv())["actions"].shape == (50, width)
            connection.send(msgpack_numpy.packb({"prompt": "Go."}))
            assert "no key 'observation/image'" in connection.recv()
        with pytest.raises(InvalidStatus, match="403"), connect(url, origin="http://localhost", proxy=None):
            pass


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--policy expert", "event log"),
        ("--policy oft://127.0.0.1:1", "a server already"),
        ("--policy random --protocol grpc", "Choose from: openpi, robomme"),
        ("--policy random --port 70000", "--port is 70000"),
        ("--policy random --certificate missing.pem", "missing.pem cannot be used"),
        ("--policy random --port {taken}", "Choose another --port"),
    ],
)
def test_wrong_usage(flags, message, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", *flags.format(taken=taken.getsockname()[1]).split()]) == 2
    assert message in capsys.readouterr().err
