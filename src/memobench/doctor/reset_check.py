"""Checks that a policy's memory of one episode does not survive the reset into the next.

The same short episode is played many times, each time after one of two others. A model's sampling noise makes
the replies differ, so the test is whether they vary with the preceding episode, or with time.
"""

import dataclasses
import time

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Frame, Observation, Policy
from memobench.core.policy_call import call_policy
from memobench.doctor.check import Check
from memobench.doctor.replies import flat_reply
from memobench.policies.clients.base import WatchAsQueryPolicy

# Which of the two other episodes precedes each repetition. The sequence is balanced, and neither in blocks
# nor alternating, so that a drift or a period of two is not mistaken for a dependence on it.
PRECEDING = np.array([0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0])
PERMUTATIONS = 4000
SIGNIFICANCE = 0.004
TOLERANCE = 1e-6


def check_reset(policy: Policy, observation: Observation, seconds: float) -> Check:
    """Runs the check on episodes made from `observation`. It is skipped if it would take over `seconds`."""
    others = (altered(observation, mirrored=True), altered(observation, mirrored=False))
    replies, start = [], time.monotonic()
    for before in PRECEDING:
        _short_episode(policy, others[before])
        replies.append(_short_episode(policy, observation))
        spent = time.monotonic() - start
        if spent > seconds or (len(replies) == 3 and spent * len(PRECEDING) / 3 > seconds):
            return Check(
                "reset", "skipped", f"The policy is too slow for {2 * len(PRECEDING)} short episodes here."
            )
    length = min(map(len, replies))
    points = np.array([reply[:length] for reply in replies])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    if distances.max() < TOLERANCE:
        return Check("reset", "ok", "An episode gets the same reply whichever episode came before it.")

    remedy = "Clear the memory at each reset. A server behind openpi:// is told of one only with ?reset=true."
    order = np.arange(len(PRECEDING))
    for pattern, symptom in (
        (PRECEDING[:, None] != PRECEDING, "depend on the episode before"),
        (np.abs(order[:, None] - order), "drift from episode to episode"),
    ):
        if correlates(distances, pattern):
            return Check("reset", "failed", f"Memory survives a reset: replies {symptom}. {remedy}")
    return Check(
        "reset",
        "ok",
        "Replies to one episode vary, but not with the episode before. The policy's sampling is not under "
        "memobench's control, so a repeated run will differ.",
    )


def _short_episode(policy: Policy, observation: Observation) -> NDArray[np.float64]:
    call_policy("reset", policy.reset)
    return flat_reply(policy, short_history(policy, observation), observation)


def short_history(policy: Policy, observation: Observation) -> list[Frame]:
    """Returns two frames like the observation, or none for a policy that needs none before a query."""
    if not policy.history or isinstance(policy, WatchAsQueryPolicy):
        return []
    fields = {field.name: getattr(observation, field.name) for field in dataclasses.fields(Frame)}
    return [dataclasses.replace(Frame(**fields), watching=True), Frame(**fields)]


def altered(observation: Observation, *, mirrored: bool) -> Observation:
    """Returns one of two variants of the observation, which differ in every input of a policy."""
    images = {
        name: image[:, ::-1].copy() if mirrored else 255 - image
        for name in ("image", "wrist_image")
        if (image := getattr(observation, name)) is not None
    }
    shift, words = (0.02, observation.prompt) if mirrored else (-0.02, "Ring the bell.")
    return dataclasses.replace(
        observation,
        **images,
        state=observation.state + np.float32(shift),
        joints=observation.joints + np.float32(shift),
        objects=observation.objects and observation.objects[:: 1 if mirrored else 2],
        instruction=words,
        prompt=words,
    )


def correlates(distances: NDArray[np.float64], pattern: NDArray[np.generic]) -> bool:
    """Returns whether replies are farther apart where `pattern` is larger, by Mantel's permutation test."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(pattern)), (PERMUTATIONS, 1)), axis=1)
    weights = pattern.astype(float)
    by_chance = np.einsum("pij,ij->p", distances[orders[:, :, None], orders[:, None, :]], weights)
    observed = np.sum(distances * weights)
    return bool(np.mean(by_chance >= observed * (1 - 1e-9)) < SIGNIFICANCE)
