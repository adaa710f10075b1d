"""Starts the processes that simulate the episodes of a `BatchPolicy`, and answers their calls.

Each episode has a socket pair of its own. One end is handed to a simulator, which plays the episode on a new
thread and sends each `EpisodeCall` back. The other end of these exchanges is in `simulator_main`.
"""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any

import msgspec

from memobench.core.episode_policy import BatchInterface, EpisodeCall
from memobench.core.notes import clean_notes
from memobench.core.record import EpisodeRecord
from memobench.errors import InfrastructureError, MemobenchError, PolicyError, option, uses_flag_wording
from memobench.policies.transport.codec import Message, pack, unpack
from memobench.policies.transport.frame_messages import as_message, frame_from, observation_from
from memobench.results.plan import EpisodeId
from memobench.runner.job import Failed, Job, Reply, as_failed
from memobench.runner.process_backend import STDERR, search_path, worker_variables

EPISODES_PER_SIMULATOR = 4
"""Another simulator is started only when each has this many episodes, since it takes about 300 MB."""


@dataclass(eq=False)
class _Simulator:
    process: subprocess.Popen[bytes]
    control: socket.socket
    episodes: int = 0


class Simulators:
    """Up to `most` simulators for one job. A dead one fails its own episodes, and is replaced."""

    def __init__(self, job: Job[Any], most: int) -> None:
        self._job, self._most = job, most
        self._simulators: list[_Simulator] = []
        self._counting = threading.Lock()

    def prepare(
        self, key: EpisodeId, interface: BatchInterface, send: Callable[[EpisodeCall], Any]
    ) -> Callable[[], Reply]:
        """Picks a simulator for an episode, and returns the function that plays it there, for another thread.

        Args:
            send: Answers each call of the episode.
        """
        ours, theirs = Pipe()
        with theirs:
            simulator = self._least_busy()
            with suppress(OSError):  # If the simulator has died, reading from `ours` reports it.
                socket.send_fds(simulator.control, [b"."], [theirs.fileno()])
        start = msgspec.msgpack.encode((search_path(), self._job, interface, key))
        with self._counting:
            simulator.episodes += 1

        def play() -> Reply:
            try:
                with ours:
                    ours.send_bytes(start)
                    return self._job.decode_reply(_answer_until_done(ours, send))
            except (EOFError, OSError):
                message = f"A simulator's process died. If memory ran out, lower {option('batch_size')}."
                return Failed("infrastructure", message)
            finally:
                with self._counting:
                    simulator.episodes -= 1

        return play

    def close(self) -> None:
        for simulator in list(self._simulators):
            self._end(simulator)

    def _least_busy(self) -> _Simulator:
        for dead in [one for one in self._simulators if one.process.poll() is not None]:
            self._end(dead)
        counts = [simulator.episodes for simulator in self._simulators]
        if len(counts) < self._most and all(count >= EPISODES_PER_SIMULATOR for count in counts):
            self._simulators.append(_start_simulator())
        return min(self._simulators, key=lambda simulator: simulator.episodes)

    def _end(self, simulator: _Simulator) -> None:
        self._simulators.remove(simulator)
        simulator.control.close()
        simulator.process.kill()
        simulator.process.wait()


def _start_simulator() -> _Simulator:
    ours, theirs = socket.socketpair()
    module = "memobench.runner.simulator_main"
    arguments = map(str, (theirs.fileno(), os.getpid(), int(uses_flag_wording())))
    try:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                pass_fds=[theirs.fileno()],
                env=worker_variables(),
                stdin=subprocess.DEVNULL,
                stdout=STDERR,
                start_new_session=True,  # Ctrl-C goes to the model's process alone.
            )
    except OSError as error:
        ours.close()
        raise InfrastructureError(
            f"Cannot start a simulator: {error}. Lower {option('batch_size')}."
        ) from error
    return _Simulator(process, ours)


def _answer_until_done(connection: Connection, send: Callable[[EpisodeCall], Any]) -> bytes:
    """Answers an episode's calls, and returns its encoded `Finished` or `Failed`."""
    while "done" not in (message := unpack(connection.recv_bytes())):
        call = EpisodeCall(
            message["restart"],
            list(map(frame_from, message["frames"])),
            message["method"],
            message["observation"] and observation_from(message["observation"]),
            message["record"] and msgspec.convert(message["record"], EpisodeRecord),
        )
        answer: Message
        try:
            answer = {"reply": send(call)}
        except PolicyError as error:
            answer = {"policy_error": str(error)}
        except MemobenchError as error:
            answer = {"failed": msgspec.to_builtins(as_failed(error, "The policy"))}
        answer["notes"] = clean_notes(call.observation.notes) if call.observation else {}
        connection.send_bytes(pack(answer))
    return bytes(message["done"])


def ask_model(connection: Connection, call: EpisodeCall) -> Any:
    """In a simulator, sends a call to the model's process, and returns its reply or raises its error."""
    message = {
        "restart": call.restart,
        "frames": list(map(as_message, call.frames)),
        "method": call.method,
        "observation": call.observation and as_message(call.observation),
        "record": msgspec.to_builtins(call.record),
    }
    connection.send_bytes(pack(message))
    answer = unpack(connection.recv_bytes())
    if call.observation:
        call.observation.notes.update(answer["notes"])
    if "policy_error" in answer:
        raise PolicyError(answer["policy_error"])
    if "failed" in answer:
        raise msgspec.convert(answer["failed"], Failed).as_error()
    return answer["reply"]
