"""GR00T's modality config, which says what a served model takes, and the names of its LIBERO embodiment."""

from dataclasses import dataclass

import msgspec

from memobench.core.policy import Camera

CAMERA_KEYS: dict[str, Camera] = {"image": "agentview", "wrist_image": "wrist"}
_POSE = {name: slice(i, i + 1) for i, name in enumerate(("x", "y", "z", "roll", "pitch", "yaw"))}
"""The last three are an axis-angle, in spite of their names."""
STATE_KEYS = _POSE | {"gripper": slice(6, 8)}
ACTION_KEYS = _POSE | {"gripper": slice(6, 7)}


class Modality(msgspec.Struct, frozen=True):
    modality_keys: tuple[str, ...] = ()
    delta_indices: tuple[int, ...] = (0,)
    """The steps that the model takes or predicts, counted from the present one."""


@dataclass(frozen=True)
class ModalityConfig:
    video: Modality
    state: Modality
    action: Modality
    language: Modality
    n15: bool
    """Whether the server is of N1.5, whose requests have flat keys and no batch axis."""
    as_npy: bool
    """Whether the server reads arrays as .npy files."""

    @property
    def past_steps(self) -> int:
        """The age of the oldest frame that the model takes."""
        return -min(*self.video.delta_indices, *self.state.delta_indices)

    def mismatch(self) -> str | None:
        """Says why memobench cannot play this model, or returns None."""
        for kind, modality, known in (
            ("cameras", self.video, CAMERA_KEYS),
            ("state", self.state, STATE_KEYS),
        ):
            if others := [key for key in modality.modality_keys if key not in known]:
                return f"takes the {kind} {', '.join(others)}, and memobench has {', '.join(known)}"
            if max(modality.delta_indices) > 0:
                return f"takes its {kind} at future steps, {list(modality.delta_indices)}"
        if not ACTION_KEYS.keys() <= set(self.action.modality_keys):
            return f"predicts {', '.join(self.action.modality_keys)}, and not {', '.join(ACTION_KEYS)}"
        if (steps := list(self.action.delta_indices)) != list(range(len(steps))):
            return f"predicts the steps {steps}, and not each step from the present one"
        return None


def read_modality_config(reply: object) -> ModalityConfig:
    """Reads the reply to `get_modality_config`, whose form shows the version. Raises `ValueError`."""
    entries = msgspec.convert(reply, dict[str, dict[str, object]])
    if "action" not in entries:
        raise ValueError("it names no actions")
    modalities = {
        kind: _modality(kind, entries[kind].get("as_json")) if kind in entries else Modality()
        for kind in ("video", "state", "action", "language")
    }
    sample = entries["action"]
    return ModalityConfig(
        **modalities, n15=isinstance(sample["as_json"], str), as_npy="__ModalityConfig_class__" in sample
    )


def _modality(kind: str, fields: object) -> Modality:
    read = (
        msgspec.json.decode(fields, type=Modality)
        if isinstance(fields, str)
        else msgspec.convert(fields, Modality)
    )
    if not read.delta_indices:
        raise ValueError(f"its {kind} has no delta_indices")
    return Modality(tuple(key.removeprefix(f"{kind}.") for key in read.modality_keys), read.delta_indices)
