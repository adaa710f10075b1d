"""The program of a simulator's process, as `simulators` starts it. It never loads the policy."""

import faulthandler
import socket
import sys
import threading
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

import msgspec

from memobench.core.episode_policy import BatchInterface, EpisodePolicy
from memobench.errors import flag_wording
from memobench.policies.transport.codec import pack
from memobench.results.plan import EpisodeId
from memobench.runner.evaluation_job import EvaluationJob
from memobench.runner.job import Worker
from memobench.runner.process_backend import STDERR, exit_with_parent
from memobench.runner.simulators import ask_model
from memobench.runner.turns import Turns


def _play(turns: Turns, connection: Connection) -> None:
    with connection, suppress(EOFError, OSError):
        sys.path[:], job, interface, key = msgspec.msgpack.decode(
            connection.recv_bytes(), type=tuple[list[str], EvaluationJob, BatchInterface, EpisodeId]
        )
        worker = Worker(job.for_episode(EpisodePolicy(interface, partial(ask_model, connection))))
        connection.send_bytes(pack({"done": msgspec.msgpack.encode(turns.play(worker, key))}))


def main() -> None:
    """Plays each episode whose socket it is sent, until the model's process closes the line or dies."""
    descriptor, parent, flags = map(int, sys.argv[1:])
    faulthandler.enable(STDERR)
    exit_with_parent(parent)
    control, turns = socket.socket(fileno=descriptor), Turns()
    with flag_wording(bool(flags)):
        while received := socket.recv_fds(control, 1, 1)[1]:
            threading.Thread(target=_play, args=(turns, Connection(received[0])), daemon=True).start()


if __name__ == "__main__":
    main()
