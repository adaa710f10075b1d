"""MemER as RoboMME builds it: a keyframe VLM that names subgoals, over a symbolic RoboMME server.

Copy this to `examples/robomme/` in robomme_policy_learning, and evaluate `py:memer:MemER` there.
MEMER_ADAPTER is the VLM's adapter, and MEMER_SERVER the server's host and port.
"""

import dataclasses
import os
import tempfile

from subgoal_prediction.qwenvl.api_memer import Qwen3VLModelMemER

import memobench

WINDOW = 15  # After its first call, the VLM reads this many frames back.


class MemER(memobench.Policy):
    history = 1
    history_cameras = ("agentview",)
    action_mode = "joint"

    def __init__(self):
        self.planner = Qwen3VLModelMemER(adapter_path=os.environ["MEMER_ADAPTER"])
        server = os.environ.get("MEMER_SERVER", "127.0.0.1:8000")
        self.hands = memobench.load_policy(f"robomme://{server}?subgoals=true")
        self.folder = tempfile.TemporaryDirectory()

    def reset(self):
        self.hands.reset()
        self.images, self.executed, self.subgoal = [], 0, None

    def observe(self, frame):
        self.hands.observe(frame)
        self.images.append(frame.image)

    def act(self, observation):
        images, self.images = self.images or [observation.image], []
        if not self.executed:
            video, images = images[:-1], images[-1:]
            self.planner.start_new_episode(f"{self.folder.name}/episode", video, observation.prompt)
        self.planner.task_goal = observation.prompt
        for image in images:
            self.planner.add_execution_frame(image)
        self.executed += len(images)
        if self.executed == 1 or self.executed >= WINDOW:
            self.subgoal = self.planner.call()
        return self.hands.act(dataclasses.replace(observation, memory=self.subgoal))

    def close(self):
        self.hands.close()
        self.folder.cleanup()
