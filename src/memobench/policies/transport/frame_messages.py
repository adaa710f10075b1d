"""Converts whole frames to and from messages, for the choices that `memobench serve` is asked to make."""

from memobench.core.policy import Choice, Frame, Observation, VisibleObject
from memobench.policies.transport.codec import Message


def as_message(frame: Frame) -> Message:
    message = dict(vars(frame))
    if frame.objects is not None:
        message["objects"] = [vars(seen) for seen in frame.objects]
    if isinstance(frame, Observation):
        message["options"] = [vars(option) for option in frame.options]
    return message


def frame_from(message: Message) -> Frame:
    return Frame(**_with_objects(message))


def observation_from(message: Message) -> Observation:
    options = tuple(Choice(option["words"], tuple(option["pixel"])) for option in message["options"])
    fields: Message = _with_objects(message) | {"options": options}
    return Observation(**fields)


def _with_objects(message: Message) -> Message:
    if message["objects"] is None:
        return message
    seen = tuple(
        VisibleObject(one["kind"], tuple(one["position"]), one["text"]) for one in message["objects"]
    )
    return message | {"objects": seen}
