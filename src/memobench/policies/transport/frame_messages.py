"""Converts whole frames to and from messages, for `memobench serve`, and a query's notes for its reply."""

from memobench.core.notes import clean_notes
from memobench.core.policy import Choice, Frame, Observation, VisibleObject
from memobench.policies.transport.codec import Message


def as_message(frame: Frame) -> Message:
    message = dict(vars(frame))
    if not frame.visit:  # The server of an earlier release does not know the key.
        del message["visit"]
    if frame.objects is not None:
        message["objects"] = [vars(seen) for seen in frame.objects]
    if isinstance(frame, Observation):
        message["options"] = [vars(option) for option in frame.options]
        del message["notes"]
    return message


def frame_from(message: Message) -> Frame:
    return Frame(**_with_objects(message))


def observation_from(message: Message) -> Observation:
    options = tuple(Choice(option["words"], tuple(option["pixel"])) for option in message["options"])
    fields: Message = _with_objects(message) | {"options": options}
    return Observation(**fields)


def notes_field(observation: Observation) -> Message:
    """Returns the key of a reply that carries the notes which the policy attached, if it attached any."""
    return {"notes": clean_notes(observation.notes)} if observation.notes else {}


def _with_objects(message: Message) -> Message:
    if message["objects"] is None:
        return message
    seen = tuple(
        VisibleObject(one["kind"], tuple(one["position"]), one["text"]) for one in message["objects"]
    )
    return message | {"objects": seen}
