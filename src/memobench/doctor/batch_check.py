"""Checks that a `BatchPolicy` keeps its episodes apart, and times a full batch.

The same short episode is played many times, each time in a batch with one of two others. As in `reset_check`,
the test is whether its replies vary with that other episode, since sampling makes them differ anyway.
"""

import copy
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
from numpy.typing import NDArray

from memobench.core.batch_policy import BatchPolicy, HeldEpisode, answer_calls, forget
from memobench.core.episode_policy import EpisodeCall
from memobench.core.policy import Observation, Policy
from memobench.doctor.check import Check
from memobench.doctor.replies import flat_reply
from memobench.doctor.reset_check import PRECEDING, altered, correlates, short_history
from memobench.doctor.twins_check import TOLERANCE
from memobench.errors import MemobenchError
from memobench.text_format import duration

MOST_SECONDS = 50.0
SERVED_QUERIES = 3


def batch_seconds(policy: BatchPolicy, observation: Observation, size: int) -> float:
    """Returns the time of a full batch. It is the quicker of two, since the first may have to compile."""
    return min(_play_together(policy, [observation] * size)[1] for _ in range(2))


def served_batch_seconds(load: Callable[[], Policy], observation: Observation, size: int) -> float:
    """Returns a server's time for each `size` queries, when twice as many clients ask at once."""

    def ask(client: Policy) -> None:
        for _ in range(SERVED_QUERIES):
            flat_reply(client, (), observation)

    with ExitStack() as stack, ThreadPoolExecutor(2 * size) as threads:
        clients = [stack.enter_context(closing(load())) for _ in range(2 * size)]
        for client in clients:
            client.reset()
        start = time.perf_counter()
        list(threads.map(ask, clients))
        return (time.perf_counter() - start) / (2 * SERVED_QUERIES)


def check_batch(policy: BatchPolicy, observation: Observation, size: int, seconds: float) -> Check:
    """Runs the check on episodes made from `observation`. `seconds` is what `batch_seconds` returned."""
    if seconds * len(PRECEDING) > MOST_SECONDS:
        return Check("batch", "skipped", f"The policy is too slow for {len(PRECEDING)} batches here.")
    others, replies = (altered(observation, mirrored=True), altered(observation, mirrored=False)), []
    for other in PRECEDING:
        # In second place of four, it is reached by a shift in either direction and by a reversal.
        batch = [others[other], observation, others[other], others[other]][:size]
        replies.append(_play_together(policy, batch)[0][1])
    points = np.array([reply[: min(map(len, replies))] for reply in replies])
    distances = np.sqrt(np.mean((points[:, None] - points) ** 2, axis=2))
    if distances.max() >= TOLERANCE and correlates(distances, PRECEDING[:, None] != PRECEDING):
        return Check(
            "batch",
            "failed",
            "An episode's reply depends on the others in its batch. Keep each memory under its episode's id, "
            "return the replies in the order of the ids, and put the model in evaluation mode.",
        )
    return Check(
        "batch",
        "ok",
        f"No reply was found to depend on the rest of its batch. {size} episodes took {duration(seconds)}.",
    )


def _play_together(
    policy: BatchPolicy, observations: Sequence[Observation]
) -> tuple[list[NDArray[np.float64]], float]:
    """Returns each short episode's reply as one vector, and the seconds that the query took."""
    episodes = {HeldEpisode(): observation for observation in observations}

    def ask(calls: dict[HeldEpisode, EpisodeCall]) -> list[object]:
        replies = list(answer_calls(policy, calls).values())
        for error in (reply for reply in replies if isinstance(reply, MemobenchError)):
            raise error
        return replies

    try:
        ask(
            {
                held: EpisodeCall(True, copy.deepcopy(short_history(policy, seen)))
                for held, seen in episodes.items()
            }
        )
        queries = {
            held: EpisodeCall(method="choose" if seen.options else "act", observation=copy.deepcopy(seen))
            for held, seen in episodes.items()
        }
        start = time.perf_counter()
        replies = ask(queries)
        return [np.array(reply, float).ravel() for reply in replies], time.perf_counter() - start
    finally:
        for held in episodes:
            forget(policy, held)
