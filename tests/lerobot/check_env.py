"""Run in an environment with LeRobot: the expert's actions, replayed in LeRobot's own loop, succeed.

The task changes its instruction in mid-episode, and the envs run in worker processes.
"""

import sys
from pathlib import Path

import draccus
import numpy as np
import torch
from lerobot.configs.parser import load_plugin
from lerobot.envs import EnvConfig, make_env, make_env_config
from lerobot.processor import PolicyProcessorPipeline
from lerobot.scripts.lerobot_eval import rollout

import memobench

TASKS = f"{Path(__file__).parent / 'changing_instruction.py'}"


class Replay(torch.nn.Module):
    def __init__(self, traces):
        super().__init__()
        self.traces, self.tasks = traces, []

    def reset(self):
        pass

    def select_action(self, batch):
        step = len(self.tasks)
        self.tasks.append(batch["task"])
        assert "observation.instruction" not in batch
        return torch.tensor(np.array([trace.actions[min(step, trace.steps - 1)] for trace in self.traces]))


class Unchanged(PolicyProcessorPipeline):
    def __call__(self, data):
        return data


if __name__ == "__main__":
    load_plugin("memobench.lerobot")
    given = make_env_config("memobench", task=f"{TASKS},lamp-order@1", resolution=32)
    config = draccus.decode(EnvConfig, draccus.encode(given, EnvConfig))  # As when a training resumes.
    envs = make_env(config, n_envs=2, use_async_envs=True)
    assert list(envs) == ["lamp-order@1", "two-orders@1"]
    run = memobench.evaluate("expert", Path(sys.argv[1]) / "expert", tasks=TASKS, episodes=2, workers=1)
    policy = Replay([run.trace("two-orders", index) for index in range(2)])
    processors = (*config.get_env_processors(), Unchanged(steps=[]), Unchanged(steps=[]))
    result = rollout(envs["two-orders@1"][0], policy, *processors, seeds=[0, 1])
    assert result["success"].any(1).all() and result["metrics"]["update_passed"][:, -1].all()
    for index, trace in enumerate(policy.traces):
        spans = trace.timeline.instructions
        expected = [[span.text for span in spans if span.start <= t][-1] for t in range(trace.steps)]
        assert [tasks[index] for tasks in policy.tasks[: trace.steps]] == expected and len(set(expected)) == 2
    print("All checks passed.")
