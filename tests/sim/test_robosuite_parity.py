"""Our arm against robosuite's, given the same actions in free space. `pytest -rP` prints the errors."""

import numpy as np
import pytest
from robosuite_panda import ask_robosuite

from memobench.core.scene import HOME, Scene
from memobench.sim.mujoco_models import TIMESTEP
from memobench.sim.world import ArmKinematics, World, resting_pose

STEPS = 120
EMPTY = Scene(())
ROBOSUITE_TIMESTEP = 0.002
LIMITS = {
    ROBOSUITE_TIMESTEP: {"hand, mm": 0.1, "hand, degrees": 0.01, "fingers, mm": 0.01, "shut, mm": 0.5},
    TIMESTEP: {"hand, mm": 10, "hand, degrees": 2, "fingers, mm": 1, "shut, mm": 1},
}
OBSERVED_LIMITS = {"state: hand, mm": 3, "state: axis-angle": 0.015, "state: fingers, mm": 0.5}
"""Looser than `LIMITS`, since robosuite's observations lag its true state by one physics step."""
SEQUENCES = ("straight", "turning", "zero-rotations", "out-of-range", "jitter", "wrist")


def bounded_random_walk(rng, low, high, top_speed=1.0):
    """Actions whose running sum visits random points between `low` and `high`, and so never strays."""
    actions, total = np.zeros((STEPS, len(low))), np.zeros(len(low))
    for step in range(STEPS):
        if step % 15 == 0:
            target = rng.uniform(low, high)
        actions[step] = np.clip(0.5 * (target - total), -top_speed, top_speed)
        total += actions[step]
    return actions


def sequence(name, seed):
    """An action of 1 moves the hand by about 12 mm, or turns it by about 7 degrees."""
    rng = np.random.default_rng([SEQUENCES.index(name), seed])
    moves = bounded_random_walk(rng, (-3, -18, -6), (14, 18, 8))
    turns = bounded_random_walk(rng, (-4, -4, -8), (4, 4, 8), top_speed=0.6)
    gripper = np.repeat(rng.permutation([-1, -0.2, 0, 0.3, 1, 1, -1, 0]), STEPS // 8)
    actions = np.column_stack([moves, turns, gripper])
    match name:
        case "straight":
            actions[:, 3:6] = 0
        case "zero-rotations":  # The hand goes on to the last goal, which a tiny rotation would replace.
            actions[:, 3:6] *= 0.3 * (rng.random((STEPS, 1)) < 0.3)
            actions[rng.random(STEPS) < 0.1, 3:6] = 1e-4
        case "out-of-range":
            actions[:, 3:6] = bounded_random_walk(rng, (-4, -4, -8), (4, 4, 8))
            actions *= np.where(np.abs(actions) == 1, rng.uniform(1, 30, actions.shape), 1)
        case "jitter":
            actions[:, :6] = 0.5 * actions[:, :6] + rng.uniform(-0.5, 0.5, (STEPS, 6))
            actions[:, 6] = rng.uniform(-1, 1, STEPS)
        case "wrist":  # Far round one way, then as far the other.
            actions[:, :5] *= 0.3
            actions[:, 5] = 0.9 * (-1) ** seed * np.repeat([1, -1, -1, 1], STEPS // 4)
    return actions


def postures():
    """The last joint through its whole range, with the hand pointing down; then any posture at all."""
    rng = np.random.default_rng(0)
    low = (-2.89, -1.76, -2.89, -3.07, -2.89, -0.01, -2.89, 0, -0.04)
    high = (2.89, 1.76, 2.89, -0.07, 2.89, 3.75, 2.89, 0.04, 0)
    turned = [(*HOME[:6], angle, 0.04, -0.04) for angle in np.linspace(-2.89, 2.89, 59)]
    return np.concatenate([turned, rng.uniform(low, high, (300, 9))])


def simulate(actions, timestep):
    """For each step: the hand's position, its quaternion, the state, and whether a joint is at its stop."""
    world, arm, steps = World(EMPTY, timestep), ArmKinematics(), []
    low, high = world.model.jnt_range[:7].T
    world.load(resting_pose(EMPTY, {}))
    for action in actions:
        world.step(action)
        stopped = np.minimum(world["arm"] - low, high - world["arm"]).min() < 0.02
        steps.append((world.hand, world.hand_quaternion, arm.state(world.pose), stopped))
    return [np.array(column) for column in zip(*steps, strict=True)]


def millimetres(a, b):
    return 1000 * np.linalg.norm(a - b, axis=-1).max()


def degrees(a, b):
    """Between quaternions of the same sign. Opposite signs give 360."""
    return np.degrees(4 * np.arcsin(min(np.linalg.norm(a - b, axis=-1).max() / 2, 1)))


def errors(actions, truth, timestep):
    """The largest error of each kind over one sequence."""
    *ours, stopped = simulate(actions, timestep)
    throughout = millimetres(ours[0], truth["position"])
    # A joint that runs into its stop is an impact, and what follows one depends on the physics step.
    free = stopped.argmax() if stopped.any() and timestep != ROBOSUITE_TIMESTEP else STEPS
    assert free > STEPS // 4
    position, quaternion, state = (column[:free] for column in ours)
    truth = {name: column[:free] for name, column in truth.items()}
    observed, fingers = truth["observed"], 1000 * np.abs(state[:, 6:] - truth["fingers"]).max(axis=1)
    # robosuite's pads meet when the fingers are 1 mm apart. Ours do not collide with each other.
    has_shut = np.maximum.accumulate(truth["fingers"] @ (1, -1) < 0.00105)
    return {
        "hand, mm": millimetres(position, truth["position"]),
        "hand, past joint stops too, mm": throughout,
        "hand, degrees": degrees(quaternion, truth["quaternion"]),
        "fingers, mm": fingers[~has_shut].max(),
        "shut, mm": fingers[has_shut].max(initial=0),
        "state: hand, mm": millimetres(state[:, :3], observed[:, :3]),
        "state: axis-angle": np.abs(state[:, 3:6] - observed[:, 3:6]).max(),
        "state: fingers, mm": 1000 * np.abs(state[:, 6:] - observed[:, 6:]).max(),
    }


@pytest.mark.parametrize("seeds", [(0,), pytest.param((1, 2, 3, 4, 5), marks=pytest.mark.full)], ids=str)
def test_the_hand_moves_as_in_robosuite(tmp_path, seeds):
    cases = [(name, seed) for name in SEQUENCES for seed in seeds]
    actions = np.array([sequence(*case) for case in cases])
    answer = ask_robosuite(tmp_path, actions=actions)
    assert not answer["touching"].any()
    assert np.abs(actions).max() > 10
    assert np.ptp(answer["position"], axis=(0, 1)).min() > 0.15
    assert degrees(answer["quaternion"], answer["quaternion"][:, :1]) > 90
    assert np.ptp(answer["fingers"], axis=(0, 1)).min() > 0.038

    truths = [{name: rows[n] for name, rows in answer.items() if len(rows)} for n in range(len(cases))]
    for timestep, limits in LIMITS.items():
        found = [errors(one, truth, timestep) for one, truth in zip(actions, truths, strict=True)]
        for name in found[0]:
            print(f"{1000 * timestep:g} ms, {name}: {max(one[name] for one in found):.2g}")
        for name, limit in (limits | OBSERVED_LIMITS if timestep == ROBOSUITE_TIMESTEP else limits).items():
            for case, one in zip(cases, found, strict=True):
                assert one[name] < limit, (timestep, name, case)


def test_the_state_is_what_openpis_example_builds(tmp_path):
    joints, arm = postures(), ArmKinematics()
    expected = ask_robosuite(tmp_path, joints=joints)["standing"]
    # Above π, a quaternion with its sign normalised would give another vector.
    angles = np.linalg.norm(expected[:, 3:6], axis=1)
    assert min((angles > np.pi).sum(), (angles < np.pi).sum()) > 20
    states = np.array([arm.state(pose) for pose in joints])
    print(f"Over {len(joints)} postures: {np.abs(states - expected).max():.1g}")
    np.testing.assert_allclose(states, expected, rtol=0, atol=1e-9)
