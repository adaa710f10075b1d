"""Words one query of an episode's log for the page: what the policy was sent, and what it answered."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from memobench.core.actions import WIDTHS
from memobench.core.episode_log import EpisodeLog, LoggedQuery
from memobench.core.policy import Frame
from memobench.core.scene import Camera
from memobench.report.note_views import QueryNotes, latest_notes
from memobench.text_format import counted, duration, listed


class SentFrame(msgspec.Struct):
    number: int
    """Its position among all the frames of the episode."""
    step: int
    twin: bool
    cameras: Sequence[Camera]


class QueryView(msgspec.Struct):
    facts: list[tuple[str, str]]
    frames: list[SentFrame]
    """The history since the query before, and last the query's own observation."""
    notes: QueryNotes | None
    """Its own, or else the latest before it."""
    columns: Sequence[str]
    chunk: list[list[float]] | None


def action_names(width: int) -> list[str]:
    if width == WIDTHS["delta"]:
        return ["x", "y", "z", "turn x", "turn y", "turn z", "gripper"]
    return [*(f"joint {number}" for number in range(1, width)), "gripper"]


def describe_declaration(log: EpisodeLog, by_state: bool) -> str:
    declared = log.declared
    cameras = listed(declared.cameras) if declared.cameras else "no camera"
    every = "each step" if declared.history == 1 else f"every {declared.history} steps"
    history = f"a frame of history {every}" if declared.history else "no history"
    sentences = [f"The policy asked for {history}, and for {cameras} at a query."]
    if by_state:
        sentences.append("It was sent the visible objects in place of images.")
    elif declared.profile == "libero":
        sentences.append("Its client mirrored each image.")
    if log.dropped_notes:
        sentences.append(f"Its first {log.dropped_notes:,} queries lost their notes to the limit on size.")
    return " ".join(sentences)


def query_view(log: EpisodeLog, number: int, state_frame: Callable[[int], Frame] | None) -> QueryView:
    """`state_frame` gives the frame at a position, in a run whose frames hold objects in place of images."""
    query, declared, steps, from_twin = log.queries[number], log.declared, log.steps, log.from_twin

    def sent(position: int) -> SentFrame:
        cameras = declared.cameras if position == query.frame else declared.history_cameras
        return SentFrame(
            position, int(steps[position]), bool(from_twin[position]), () if state_frame else cameras
        )

    facts = list(_facts(query))
    if state_frame:
        objects = state_frame(query.frame).objects or ()
        facts.append(("Objects", "\n".join(f"{o.kind} {o.text} at {o.position}" for o in objects) or "none"))
    return QueryView(
        facts,
        [sent(position) for position in (*query.history, query.frame)],
        latest_notes(log.queries[: number + 1]),
        action_names(WIDTHS[declared.action_mode]),
        None if query.chunk is None else query.chunk.tolist(),
    )


def _facts(query: LoggedQuery) -> Iterator[tuple[str, str]]:
    yield "Prompt", query.prompt
    if query.history or query.reset:
        frames = f"{counted(len(query.history), 'new frame')}{', after a reset' * query.reset}"
        yield "History", f"{frames}, observed in {duration(query.history_seconds)}"
    if query.options:
        yield "Options", "\n".join(f"{k}: {o.words}, at pixel {o.pixel}" for k, o in enumerate(query.options))
    if query.choice is not None:
        answer = f"option {query.choice}"
    else:
        answer = counted(query.chunk_length, "action") if query.chunk_length else "nothing usable"
    yield "Answer", f"{answer}, in {duration(query.seconds)}"
