import numpy as np
import pytest

from memobench.core.scene import Scene
from memobench.errors import PolicyError
from memobench.sim import objects
from memobench.sim.world import ArmKinematics, World, resting_pose

SCENE = Scene((objects.item("tomato", "tomato").body,))
START = resting_pose(SCENE, {"tomato": np.array([-0.2, 0, 0.9, 1, 0, 0, 0])})


def simulate(world, actions):
    world.load(START)
    poses = []
    for action in actions:
        world.step(action)
        poses.append(world.pose)
    return np.array(poses)


def random_actions_into_table(seed):
    actions = np.random.default_rng(seed).uniform(-1, 1, (8, 7)).repeat(8, axis=0)
    actions[:, :2] *= 0.2
    actions[:, 2] = -1
    return actions


def test_a_reused_world_and_model_leak_no_state():
    used = World(SCENE)
    simulate(used, random_actions_into_table(1))
    fresh = World(SCENE)
    assert fresh.model is used.model
    assert np.array_equal(
        simulate(used, random_actions_into_table(2)), simulate(fresh, random_actions_into_table(2))
    )


def test_actions_out_of_range_are_clipped():
    world, signs = World(SCENE), np.sign(random_actions_into_table(3))
    assert np.array_equal(simulate(world, 9 * signs), simulate(world, signs))


def test_a_positive_last_value_closes_the_gripper():
    world = World(SCENE)
    assert simulate(world, [[0, 0, 0, 0, 0, 0, 1]] * 20)[-1, 7] < 0.002
    assert simulate(world, [[0, 0, 0, 0, 0, 0, -1]] * 20)[-1, 7] > 0.038


def test_the_table_stops_the_hand():
    world = World(SCENE)
    simulate(world, [[1, 0, -1, 0, 0, 0, 1]] * 10 + [[0, 0, -1, 0, 0, 0, 1]] * 40)
    assert 0.9 < world.hand[2] < 0.915


def test_a_joint_action_previews_a_delta_and_moves_nothing():
    world, action = World(SCENE), np.array([0.5, -0.3, 0.2, 0.1, 0, 0.2, 1])
    world.load(START)
    targets = world.joint_action(action)
    world.step(action)
    assert np.array_equal(targets, [*world["arm"], 1])
    assert np.array_equal(world.pose, simulate(World(SCENE), [action])[0])


def test_joint_targets_are_reached():
    world, targets = World(SCENE), START[:7] + np.array([0.3, 0.1, -0.2, 0.2, 0.1, -0.1, 0.4])
    simulate(world, [[*targets, -1]] * 30)
    assert world["arm"] == pytest.approx(targets, abs=1e-3)


def test_the_state_is_that_of_the_simulated_hand():
    world = World(SCENE)
    simulate(world, random_actions_into_table(4)[:16])
    assert ArmKinematics().state(world.pose)[:3] == pytest.approx(world.hand, abs=1e-12)


def test_physics_that_blows_up_is_the_policys_error_and_writes_no_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World(SCENE)
    world.load(START)
    world._data.qvel[:7] = 1e12
    with pytest.raises(PolicyError, match="blew up"):
        world.step(np.zeros(7))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [f"red {k}" if k in objects.COLOURED_KINDS else k for k in objects.KINDS])
def test_every_object_starts_settled(kind):
    scene = Scene((objects.item(kind, "it").body,))
    world, start = World(scene), resting_pose(scene, {"it": np.array([0, 0.2, 0.9, 1, 0, 0, 0])})
    world.load(start)
    for _ in range(20):
        world.step(np.zeros(7))
    assert world["it"] == pytest.approx(start[9:16], abs=5e-4)
