"""Plays a LeRobot checkpoint in this process."""

from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np
import torch
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.processor import policy_output_to_transition, transition_to_policy_action
from lerobot.utils.random_utils import seeded_context

from memobench.core.actions import WIDTHS
from memobench.core.policy import Camera, Frame, Observation, Policy
from memobench.errors import UsageError, option, warn
from memobench.lerobot.checkpoint import LerobotCheckpoint
from memobench.lerobot.loading import load_checkpoint
from memobench.policies.clients.base import apply_profile

_FRONT = "observation.images.image"
_CAMERAS: dict[str, Camera] = {
    _FRONT: "agentview",
    "observation.images.image2": "wrist",
    "observation.images.wrist_image": "wrist",
}


class LerobotPolicy(Policy):
    """Calls the model's `select_action` as `lerobot-eval` does, but plans anew at each query.

    A model's memory advances by one step at each call. So a model that has one is called exactly once for
    each step, watched ones included, and the actions of every call that is not a query are dropped.
    """

    stepwise = True
    _warned = False

    def __init__(self, checkpoint: LerobotCheckpoint) -> None:
        options = checkpoint.options
        self._model, self._preprocessor, self._postprocessor = load_checkpoint(checkpoint)
        self._memobench_profile, self.action_mode = options.profile, options.actions
        self._check_actions()
        self._image_shapes = self._find_cameras()
        self.cameras = tuple(dict.fromkeys(_CAMERAS[key] for key in self._image_shapes))
        config = self._model.config
        self._remembers = bool(_reads_other_steps(config) if options.history is None else options.history)
        # ACT's temporal ensemble holds earlier plans, so it must learn of a watch segment. It needs no image.
        self.history = int(self._remembers or getattr(config, "temporal_ensemble_coeff", None) is not None)
        self.history_cameras = self.cameras if self._remembers else ()
        self.reset()

    def reset(self) -> None:
        for part in (self._model, self._preprocessor, self._postprocessor):
            part.reset()
        self._unsent: Frame | None = None
        """The latest frame of history. It is held back because a query at the same step replaces it."""
        self._calls = 0

    def observe(self, frame: Frame) -> None:
        if self._remembers:
            if self._unsent is not None:
                self._select_action(self._unsent, self._unsent.instruction)
            self._unsent = frame
        elif frame.watching:
            self.reset()

    def act(self, observation: Observation) -> list[torch.Tensor]:
        self._warn_of_resolution(observation)
        self._unsent = None
        self._model.drop_queued_actions()
        first = self._select_action(observation, observation.prompt)
        chunk = [first, *(action.reshape(first.shape) for action in self._queued_actions())]
        with torch.inference_mode():
            return [self._postprocessor(action)[0] for action in chunk]

    def _select_action(self, frame: Frame, prompt: str) -> Any:
        config = self._model.config
        device = torch.device(config.device)
        batch = prepare_observation_for_inference(self._arrays(frame), device, prompt)
        precision = torch.autocast(device.type) if config.use_amp else nullcontext()
        self._calls += 1
        # A model that samples gets the same noise whichever episodes its worker has played before.
        with seeded_context(self._calls), torch.inference_mode(), precision:
            output = self._model.select_action(self._preprocessor(batch))
        return transition_to_policy_action(policy_output_to_transition(output))

    def _queued_actions(self) -> list[Any]:
        """Returns the rest of the chunk without a call of `select_action`, which would advance a memory."""
        queues = (getattr(self._model, name, None) or () for name in self._model._action_queue_attrs)
        return [*chain(*(queue.get("action", ()) if isinstance(queue, dict) else queue for queue in queues))]

    def _arrays(self, frame: Frame) -> dict[str, Any]:
        arrays = {"observation.state": np.array(frame.joints if self.action_mode == "joint" else frame.state)}
        for key in self._image_shapes:
            image = frame.image if _CAMERAS[key] == "agentview" else frame.wrist_image
            if image is None:
                raise UsageError(
                    f"This checkpoint takes images, so {option('observe', 'state')} cannot reach it. "
                    "Drop that flag."
                )
            arrays[key] = np.array(apply_profile(image, self._memobench_profile))
        return arrays

    def _warn_of_resolution(self, frame: Frame) -> None:
        trained = self._image_shapes.get(_FRONT)
        if trained and frame.image is not None and frame.image.shape[:2] != trained and not self._warned:
            self._warned = True
            warn(
                f"The checkpoint names images of {trained[0]} by {trained[1]} pixels, and is given "
                f"{len(frame.image)}. Unless it resizes them, give {option('resolution', trained[0])}."
            )

    def _check_actions(self) -> None:
        feature, width = self._model.config.action_feature, WIDTHS[self.action_mode]
        if (shape := feature and tuple(feature.shape)) != (width,):
            raise UsageError(
                f"The checkpoint's actions have shape {shape}, and {self.action_mode} actions have {width} "
                "values. Train it on an export, or add ?actions=joint if they are 7 joints and the gripper."
            )

    def _find_cameras(self) -> dict[str, tuple[int, ...]]:
        """Returns the keys of the images that the model takes, each with its height and width in training.

        The preprocessor renames them if the model was trained with `--rename_map`.
        """
        renamed: dict[str, str] = {}
        for step in self._preprocessor.steps:
            renamed |= getattr(step, "rename_map", {})
        wanted = {key: f for key, f in self._model.config.image_features.items() if "empty_camera" not in key}
        given = {key: name for key in _CAMERAS if (name := renamed.get(key, key)) in wanted}
        missing = ", ".join(name for name in wanted if name not in given.values())
        if wanted and not given:
            raise UsageError(
                f"The checkpoint takes the cameras {missing}, and memobench has {', '.join(_CAMERAS)}. "
                "Train it on an export, or map these to those in the rename_map of policy_preprocessor.json."
            )
        if missing:
            warn(f"The checkpoint is not given {missing}, since memobench has no such camera.")
        return {key: tuple(wanted[name].shape[1:]) for key, name in given.items()}


def _reads_other_steps(config: Any) -> bool:
    """Returns whether the model was trained on any observation but that of the present step."""
    names = (f"{kind}observation_delta_indices" for kind in ("", "image_", "state_"))
    return config.n_obs_steps > 1 or any(any(getattr(config, name, None) or ()) for name in names)
