"""Whether anything of one episode survives the reset into the next.

The same short episode is played many times, each time after one of two others. A model's sampling noise makes
the replies differ, so the test is whether they differ *with* the episode before, or with time.
"""

import dataclasses
import time

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Frame, Observation, Policy
from memobench.doctor.check import Check
from memobench.policies.clients.base import WatchAsQueryPolicy

# Balanced, and neither in blocks nor alternating, so that a drift or a period of two is not taken for it.
PRECEDING = np.array([0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0])
PERMUTATIONS = 4000
SIGNIFICANCE = 0.004
TOLERANCE = 1e-6


def check_reset(policy: Policy, observation: Observation, seconds: float) -> Check:
    others = (_altered(observation, mirrored=True), _altered(observation, mirrored=False))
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
    turns = np.arange(len(PRECEDING))
    if _correlates(distances, PRECEDING[:, None] != PRECEDING):
        return Check(
            "reset", "failed", f"Memory survives a reset: replies depend on the episode before. {remedy}"
        )
    if _correlates(distances, np.abs(turns[:, None] - turns)):
        return Check(
            "reset", "failed", f"Memory survives a reset: replies drift from episode to episode. {remedy}"
        )
    return Check(
        "reset",
        "ok",
        "Replies to one episode vary, but not with the episode before. The policy's sampling is not under "
        "memobench's control, so a repeated run will differ.",
    )


def _short_episode(policy: Policy, observation: Observation) -> NDArray[np.float64]:
    policy.reset()
    # To a server that takes watched frames as queries, the query below is history enough.
    if policy.history and not isinstance(policy, WatchAsQueryPolicy):
        fields = {field.name: getattr(observation, field.name) for field in dataclasses.fields(Frame)}
        policy.observe(dataclasses.replace(Frame(**fields), watching=True))
        policy.observe(Frame(**fields))
    reply = policy.choose(observation) if observation.options else policy.act(observation)
    return np.array(reply, np.float64).ravel()


def _altered(observation: Observation, *, mirrored: bool) -> Observation:
    """Two scenes that differ in every sense that a policy might store."""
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


def _correlates(distances: NDArray[np.float64], pattern: NDArray[np.generic]) -> bool:
    """Mantel's permutation test: are replies farther apart where `pattern` is larger?"""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(pattern)), (PERMUTATIONS, 1)), axis=1)
    by_chance = np.einsum(
        "pij,ij->p", distances[orders[:, :, None], orders[:, None, :]], pattern.astype(float)
    )
    observed = np.sum(distances * pattern.astype(float))
    return bool(np.mean(by_chance >= observed * (1 - 1e-9)) < SIGNIFICANCE)
