"""How near a text model puts opposite memories, raw and centred, and how many the paper's 0.99 rule merges.

    python benchmarks/text_similarity.py [--model NAME] [--scenes N]

A pair is a checkpoint's memory text and that of its twin, in which another option is right.
"""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import tyro

from memobench.errors import UsageError
from memobench.learn.alignment_losses import SAME_TEXT_COSINE
from memobench.learn.text_embeddings import SIGLIP, embed_texts
from memobench.learn.text_encoder import TextEncoder
from memobench.tasks.episode_spec import Decision
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import EpisodeKey
from memobench.tasks.twins import find_twin

GRANULARITIES = ("coarse", "medium", "fine")
TIMED = 16


@dataclass(frozen=True)
class Opposites:
    task: str
    ours: tuple[str, ...]
    twins: tuple[str, ...]


def words(decision: Decision) -> tuple[str, ...]:
    return decision.checkpoint.text(decision.checkpoint.evidence(decision.events))


def opposites(scenes: int) -> list[Opposites]:
    """Of every checkpoint, in the first episode of each task's first training scenes."""
    found = []
    for task in select_tasks("all@1"):
        for scene in range(scenes):
            key = EpisodeKey(task.name, "standard", "train", scene * task.twins("standard"))
            play = task.episode_spec(key)
            for number, decision in enumerate(play.decisions):
                if (twin := find_twin(task, key, play, number)) is None:
                    sys.exit(f"{decision.checkpoint.name} of {key} has no twin. Run: memobench audit")
                other = task.episode_spec(key, variant=twin.variant).decisions[number]
                found.append(Opposites(task.name, words(decision), words(other)))
    return found


def row(found: Sequence[Opposites], granularity: int, model: str, centred: bool) -> str:
    pairs = {tuple(sorted((each.ours[granularity], each.twins[granularity]))): each.task for each in found}
    texts = [text for pair in pairs for text in pair]
    rows = embed_texts(texts, model, centred=centred)
    twins = np.sum(rows[0::2] * rows[1::2], axis=1)
    tasks = np.repeat(list(pairs.values()), 2)
    unrelated = (rows @ rows.T)[tasks[:, None] != tasks[None, :]]
    merged = int(np.sum(twins > SAME_TEXT_COSINE))
    return (
        f"| {GRANULARITIES[granularity]} | {'centred' if centred else 'raw'} | {len(pairs)} "
        f"| {np.median(twins):.3f} | {twins.max():.4f} | {merged} ({merged / len(pairs):.0%}) "
        f"| {np.median(unrelated):.3f} |"
    )


def cost(found: Sequence[Opposites], model: str) -> str:
    tower = TextEncoder(model)
    texts = sorted({text for each in found for text in (*each.ours, *each.twins)})
    short = [text for text in texts if len(tower.pieces(text)) == 1]
    timed = short[:: max(len(short) // TIMED, 1)][:TIMED]
    start = time.process_time()
    count = len(list(tower.embed(timed)))
    seconds = (time.process_time() - start) / count
    return (
        f"{len(texts) - len(short)} of the {len(texts)} texts are over the model's {tower.limit} tokens. "
        f"One that fits takes {seconds:.2f} CPU seconds on one core."
    )


def main(model: str = SIGLIP, scenes: int = 2) -> None:
    """Print the table of docs/alignment.md.

    Args:
        model: A name on the Hugging Face Hub, or a folder.
        scenes: For each task.
    """
    if scenes < 1:
        raise UsageError(f"--scenes must be 1 or more, not {scenes}.")
    torch.set_num_threads(1)
    found = opposites(scenes)
    print(f"{model}: {len(found)} checkpoints of {len({each.task for each in found})} tasks.\n")
    print("| Text | Embedding | Pairs | Twins, median | Twins, highest | Merged | Other tasks, median |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for granularity in range(len(GRANULARITIES)):
        for centred in (False, True):
            print(row(found, granularity, model, centred), flush=True)
    print(f"\n{cost(found, model)}")


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
