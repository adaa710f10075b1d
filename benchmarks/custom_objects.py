"""Has the expert move custom objects of random shapes, sizes and masses, to check the kit's limits.

Usage: python benchmarks/custom_objects.py [COUNT [SEED]]   (the defaults are 1000 and 3)

It draws objects until the kit has accepted COUNT, and gives each one try. The expert picks it from the table
beside another of its kind, and puts it on a plate, a tray or a custom fixture of up to the greatest height.
Sizes and masses are often at a limit. It exits with 1 if fewer than 99% end on their place.
"""

import itertools
import math
import random
import re
import sys
from collections import Counter

import numpy as np

from memobench.core.scene import TABLE_HEIGHT, Scene
from memobench.errors import BenchmarkError
from memobench.kit import Box, CustomFixture, CustomObject, Cylinder, Put, Script, Sphere
from memobench.sim import predicates
from memobench.sim.world import World, resting_pose
from memobench.tasks.custom import fixtures, objects
from memobench.tasks.episode_spec import LIMIT_RATIO
from memobench.tasks.skills import MAX_GRIP_WIDTH, SkillController


def draw(rng):
    """Returns the name of a form, its shapes and a mass."""

    def between(low, high):
        """A value near the range. One in three is at an end of it."""
        return rng.choice([low, high, *(rng.uniform(0.8 * low, 1.15 * high) for _ in range(4))])

    width, length = between(objects.MIN_WIDTH, MAX_GRIP_WIDTH), between(0.01, objects.MAX_LENGTH)
    height, part = between(objects.MIN_HEIGHT, objects.MAX_HEIGHT), rng.uniform(0.3, 0.7)
    low, high, above = part * height, (1 - part) * height, (0, 0, part * height)
    aside = (rng.uniform(-0.5, 0.5) * max(length - width, 0), 0, low)
    forms = {
        "box": lambda: [Box((length, width, height), "red", turn=(0, 0, rng.choice([0, 90, 10])))],
        "cylinder": lambda: [Cylinder(width, height, "red")],
        "rod": lambda: [Cylinder(width, length, "red", turn=(0, 90, 0))],
        "sphere": lambda: [Sphere(width, "red")],
        "cone": lambda: [Cylinder(length, height, "red", top=rng.choice([0, width]))],
        "bottle": lambda: [Cylinder(length, low, "red"), Cylinder(width, high, "red", at=above)],
        "mushroom": lambda: [Cylinder(width / 2, low, "red"), Cylinder(width, high, "red", at=above)],
        "boot": lambda: [Box((length, width, low), "red"), Box((width, width, high), "red", at=aside)],
    }
    form = rng.choice(list(forms))
    return form, forms[form](), between(objects.MIN_MASS, objects.MAX_MASS)


def attempt(kind, seed):
    """Returns whether the expert puts the object on a place within the step limit, and whether it stands."""
    rng, s = random.Random(seed), Script("standard", str(seed), lambda *_: 0)
    items = [s.item(kind, spot, spot.name + " item") for spot in s.row("spot", 2, x=-0.2, gap=0.26)]
    item, goal = rng.choice(items), rng.choice(["plate", "tray", "fixture"])
    if goal == "fixture":
        block = Box((0.14, 0.14, rng.choice([0.02, 0.08, fixtures.MAX_SIZE[2]])), "grey")
        (place,) = s.add(CustomFixture("stand", block, places={"stand": (0, 0)}), x=0.02).places
    else:
        place = s.place("plate" if max(item.size[:2]) > 0.14 else goal, x=0.02, y=0.0)
    world = World(Scene(tuple(s._bodies.values())))
    world.load(resting_pose(world.scene, s._start))
    hands = SkillController(world, rng)
    for action in itertools.islice(
        itertools.chain(hands.put(item, place), hands.rest(10)), LIMIT_RATIO * Put.steps
    ):
        world.step(action)
    other = next(each for each in items if each != item)
    placed = predicates.released_on(world, item, place) and abs(world[other.name][2] - TABLE_HEIGHT) < 0.002
    return placed, bool(np.hypot(*world[item.name][4:6]) < math.sin(math.radians(5) / 2))


def sweep(count, seed=0):
    """Returns the counts of each refusal, and for each accepted object its description and its result."""
    rng, refused, results = random.Random(seed), Counter(), []
    while len(results) < count:
        form, shapes, mass = draw(rng)
        try:
            kind = CustomObject("thing", shapes, mass=mass)
        except BenchmarkError as error:
            refused[re.match("The thing ([a-z ]+)", str(error))[1]] += 1
            continue
        name = f"{form} of {np.round(kind._size, 3).tolist()} m and {mass:.3f} kg"
        results.append((name, *attempt(kind, rng.random())))
    return refused, results


if __name__ == "__main__":
    refused, results = sweep(*(list(map(int, sys.argv[1:])) or [1000, 3]))
    for name, placed, stands in results:
        if not (placed and stands):
            print("fell over:" if placed else "NOT PLACED:", name)
    placed, standing = sum(one[1] for one in results), sum(one[1] and one[2] for one in results)
    print(f"Refused: {dict(refused)}\nOf {len(results)} accepted, {placed} were placed, {standing} upright.")
    sys.exit(placed < 0.99 * len(results))
