"""The `vla-eval://` client against vla-eval's real server."""

import numpy as np
import pytest
from stub_model_servers import closing_gripper, vla_eval_server
from synthetic_frames import connected, frame, observation
from vla_eval import specs

from memobench.errors import InfrastructureError, UsageError
from memobench.policies.vla_benchmark import MemoryBenchmark


def test_an_episode_is_opened_and_closed_and_its_key_is_not_sent():
    with vla_eval_server(closing_gripper(7)) as server, connected(server.spec) as policy:
        for _ in range(2):
            policy.reset()
            policy.act(observation(instruction="Go."))
        kinds = [kind for kind, _ in server.events]
    assert kinds == ["start", "end", "start"]
    assert server.events[0][1] == {"task": {"name": "Go.", "suite": "memobench"}}
    assert server.events[1][1]["steps"] == 1


def test_a_buffering_server_gives_one_action_to_a_step_and_one_warning(caplog):
    with vla_eval_server(closing_gripper(7), chunk_size=4) as server, connected(server.spec) as policy:
        assert [policy.act(observation(seed))[:, 6].tolist() for seed in range(5)] == [
            [-1],
            [1],
            [-1],
            [-1],
            [-1],
        ]
    assert np.array_equal([entry.image for entry in server.log], [frame(0).image, frame(4).image])
    assert caplog.text.count("add ?chunk=N") == 1


def test_with_its_chunk_named_the_model_sees_every_query_and_no_stale_action_is_played():
    def model(entry):
        return np.full((4, 7), float(entry.state[0]))

    with vla_eval_server(model, chunk_size=4) as server, connected(server.spec + "?chunk=4") as policy:
        policy.observe(frame(1, watching=True))
        assert policy.act(observation(2))[:, 0].tolist() == [frame(2).state[0]] * 4
    assert np.array_equal([entry.image for entry in server.log], [frame(1).image, frame(2).image])


@pytest.mark.parametrize(
    ("gripper", "shut", "opened"),
    [
        (specs.GRIPPER_CLOSE_POS, 1, -1),
        (specs.GRIPPER_CLOSE_NEG, -1, 1),
        (specs.GRIPPER_01, 0, 1),
        (specs.GRIPPER_CLOSE_01, 1, 0),
    ],
)
def test_the_declared_gripper_is_followed(gripper, shut, opened):
    declared = {"position": specs.POSITION_DELTA, "rotation": specs.ROTATION_AA, "gripper": gripper}
    with (
        vla_eval_server(closing_gripper(7), action_spec=declared, shut=shut, opened=opened) as server,
        connected(server.spec) as policy,
    ):
        assert np.array_equal(policy.act(observation()), closing_gripper(7)(None))


@pytest.mark.parametrize(
    ("keywords", "query", "message"),
    [
        ({"action_spec": {"position": specs.POSITION_ABSOLUTE}}, "", "position as absolute_xyz"),
        ({"params": {"send_video_history": True}}, "", "use robomme://"),
        (
            {"action_spec": {"position": specs.POSITION_DELTA}, "params": {"absolute_action": True}},
            "",
            "absolute poses",
        ),
        (
            {"params": {"control_mode": "arm_pd_ee_base_pose_gripper_pd_joint_delta_pos"}},
            "",
            "absolute poses",
        ),
        ({"action_spec": {"actions": specs.DimSpec("actions", 7, "absolute_joints")}}, "", "absolute_joints"),
        ({"name": "GR00TModelServer"}, "", "scrambles"),
        ({}, "?chunk=8", "Remove the option chunk"),
    ],
)
def test_a_server_that_would_be_scored_wrongly_is_refused(keywords, query, message):
    with (
        vla_eval_server(closing_gripper(7), **keywords) as server,
        pytest.raises(UsageError, match=message),
        connected(server.spec + query) as policy,
    ):
        policy.act(observation())


@pytest.mark.parametrize(("chunk", "warnings"), [(1, 0), (4, 1)])
def test_a_server_that_would_record_repeated_states_gets_a_warning(chunk, warnings, caplog):
    with (
        vla_eval_server(closing_gripper(7), chunk_size=chunk, name="VLANeXtModelServer") as server,
        connected(f"{server.spec}?chunk={chunk}") as policy,
    ):
        policy.act(observation())
    assert caplog.text.count("holds each state") == warnings


def test_the_benchmark_for_vla_evals_runner_refuses_absolute_poses_and_error_replies():
    with pytest.raises(UsageError, match="absolute poses"):
        MemoryBenchmark("pointed-out", absolute_action=True)
    with pytest.raises(InfrastructureError, match="CUDA out of memory"):
        MemoryBenchmark("pointed-out").step({"actions": None, "error": "CUDA out of memory"})


def test_an_exception_in_the_model_is_reported_and_the_next_episode_works():
    def model(entry):
        if entry.prompt == "Fail.":
            raise MemoryError("CUDA out of memory")
        return np.zeros((5, 7))

    with vla_eval_server(model) as server, connected(server.spec) as policy:
        with pytest.raises(InfrastructureError, match="CUDA out of memory"):
            policy.act(observation(instruction="Fail."))
        policy.reset()
        assert policy.act(observation()).shape == (5, 7)
    assert [entry.first for entry in server.log] == [True, True]
