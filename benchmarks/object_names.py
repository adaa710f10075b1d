"""How often SigLIP names our objects zero-shot, from crops of the front camera in random rooms.

    python benchmarks/object_names.py [--rooms 20] [--out build/object-names]

Every kind, seen or held out, stands once in each room, as the varied look draws it, at a random place on the
table. Half of the rooms are held-out ones. A kind whose name starts with a colour takes each colour in turn.
The image has 224 pixels, and a crop is the square around the object's true mask, with a margin.

The candidates are the nouns of all kinds, each in the one prompt `a photo of a NOUN.` Each crop's embedding
is kept, so a second run goes on where the first ended.
"""

import hashlib
import random
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import torch
import transformers
import tyro
from numpy.typing import NDArray
from PIL import Image as Pillow

from memobench.core.look import Variation
from memobench.core.scene import TABLE_HEIGHT, Body, Image, Scene
from memobench.files import write_atomic
from memobench.learn.text_embeddings import SIGLIP, embed_texts
from memobench.sim import cameras, objects
from memobench.sim.held_out_kinds import HELD_OUT
from memobench.sim.object_drawings import counterpart, redrawn
from memobench.sim.random_room import draw_room
from memobench.sim.rotations import yaw_quaternion
from memobench.sim.shapes import COLOURS
from memobench.sim.world import resting_pose
from memobench.tasks.nouns import article

RESOLUTION = 224
MARGIN = 0.15
"""On each side of a mask, as a share of its longer side."""
SPOTS = list(product((-0.17, 0.03), (-0.24, -0.08, 0.08, 0.24)))
LEAST_OVERALL, LEAST_OF_A_KIND = 0.9, 0.6


def bodies(colour: str) -> dict[str, Body]:
    """Returns one object of each kind by its noun, with this colour for the kinds that take one."""
    found = {}
    for noun in objects.KINDS:
        kind = f"{colour} {noun}" if noun in objects.COLOURED_KINDS else noun
        found[noun] = redrawn(objects.item(kind, noun).body)
        found[HELD_OUT[noun].noun] = counterpart(kind, HELD_OUT[noun].noun)
    return found


def crops(series: str, number: int) -> Iterator[tuple[Body, Image]]:
    """Yields each kind with its crop in one room."""
    seed = f"object names/{series}/{number}"
    room, rng = draw_room(Variation("varied", ("rooms",) * (number % 2)), seed), random.Random(seed)
    every = list(bodies(list(COLOURS)[number // 2 % len(COLOURS)]).values())
    rng.shuffle(every)
    for start in range(0, len(every), len(SPOTS)):
        scene = msgspec.structs.replace(Scene(tuple(every[start : start + len(SPOTS)])), room=room)
        values = {
            body.name: np.array([x, y, TABLE_HEIGHT, *yaw_quaternion(rng.uniform(-0.35, 0.35))])
            for body, (x, y) in zip(scene.bodies, SPOTS, strict=False)
        }
        pose = resting_pose(scene, values)
        image = cameras.render(scene, pose, "agentview", RESOLUTION)
        masks = cameras.segment(scene, pose, "agentview", RESOLUTION)
        for body in scene.bodies:
            yield body, around_mask(image, masks.mask(body.name))


def around_mask(image: Image, mask: NDArray[np.bool_]) -> Image:
    points = np.argwhere(mask)
    low, high = points.min(axis=0), points.max(axis=0) + 1
    side = round((high - low).max() * (1 + 2 * MARGIN))
    top, left = np.clip((low + high - side) // 2, 0, len(image) - side)
    return image[top : top + side, left : left + side]


class Namer:
    """SigLIP, with the embedding of every crop that it has seen kept in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.names = list(bodies("red"))
        prompts = [f"a photo of {article(name)} {name}." for name in self.names]
        self._texts = embed_texts(prompts, SIGLIP, centred=False)
        self._tower = transformers.SiglipVisionModel.from_pretrained(SIGLIP).eval()

    def name(self, crop: Image) -> str:
        path = self._folder / f"{hashlib.sha256(crop.tobytes()).hexdigest()[:24]}.f32"
        if not path.exists():
            large = np.array(Pillow.fromarray(crop).resize((224, 224), Pillow.Resampling.BICUBIC))
            with torch.inference_mode():
                pixels = torch.from_numpy(large).permute(2, 0, 1)[None] / 127.5 - 1
                embedding = self._tower(pixel_values=pixels).pooler_output[0].numpy()
            write_atomic(path, embedding.tobytes())
        return self.names[int(np.argmax(self._texts @ np.fromfile(path, np.float32)))]


def main(rooms: int = 20, series: str = "score", out: Path = Path("build/object-names")) -> None:
    """Prints the share of crops that are named rightly, and fails if it is below the targets.

    Args:
        rooms: The number of rooms.
        series: Seeds the rooms. Use another while working on drawings, so as not to fit them to the score.
        out: The folder for the embeddings, and for `crops.png`, which has a row for each room.
    """
    out.mkdir(parents=True, exist_ok=True)
    namer, nouns = Namer(out), list(bodies("red"))
    right, mistakes = Counter[str](), {noun: Counter[str]() for noun in nouns}
    sheet = Pillow.new("RGB", (40 * len(nouns), 40 * rooms))
    for number in range(rooms):
        for body, crop in crops(series, number):
            sheet.paste(Pillow.fromarray(crop).resize((40, 40)), (40 * nouns.index(body.name), 40 * number))
            if (answer := namer.name(crop)) == body.name:
                right[body.name] += 1
            else:
                mistakes[body.name][answer] += 1
        print(f"Room {number + 1} of {rooms}: {right.total()} right so far.", file=sys.stderr, flush=True)
    sheet.save(out / "crops.png")
    for noun in sorted(nouns, key=right.__getitem__):
        if mistakes[noun]:
            taken_for = ", ".join(f"{name} {count}" for name, count in mistakes[noun].most_common(3))
            print(f"{noun:14}{right[noun]:3} of {rooms}   taken for: {taken_for}")
    for title, group in (("Seen", nouns[::2]), ("Held out", nouns[1::2]), ("All", nouns)):
        count, total = sum(right[noun] for noun in group), len(group) * rooms
        print(f"{title}: {len(group)} kinds, {count} of {total} crops, {count / total:.1%}")
    if right.total() < LEAST_OVERALL * len(nouns) * rooms or any(
        right[n] < LEAST_OF_A_KIND * rooms for n in nouns
    ):
        sys.exit(
            f"The targets are {LEAST_OVERALL:.0%} of all crops, and {LEAST_OF_A_KIND:.0%} of each kind's."
        )


if __name__ == "__main__":
    tyro.cli(main)
