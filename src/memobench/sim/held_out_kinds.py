"""The kinds of objects that no training scene has. Each is the counterpart of one kind of the kit.

A counterpart is only a drawing and a name: it collides as the kind that it stands for does. It fills about
the same space, and is of the same sort, such as a fruit for a fruit. Its front, which the camera sees, is +x.
"""

from collections.abc import Callable
from dataclasses import dataclass

from memobench.core.scene import Colour, Shape
from memobench.sim import held_out_foods as foods
from memobench.sim import held_out_wares as wares


@dataclass(frozen=True)
class Counterpart:
    noun: str
    drawing: list[Shape] | Callable[[Colour], list[Shape]]
    """For a kind whose name starts with a colour, a function of that colour."""


HELD_OUT = {
    # Fruit
    "apple": Counterpart("kiwi", foods.KIWI),
    "orange": Counterpart("peach", foods.PEACH),
    "lemon": Counterpart("pineapple", foods.PINEAPPLE),
    "pear": Counterpart("avocado", foods.AVOCADO),
    "banana": Counterpart("mango", foods.MANGO),
    "grape bunch": Counterpart("dragon fruit", foods.DRAGON_FRUIT),
    "strawberry": Counterpart("cherry", foods.CHERRY),
    "watermelon": Counterpart("coconut", foods.COCONUT),
    # Vegetables
    "tomato": Counterpart("bell pepper", foods.BELL_PEPPER),
    "carrot": Counterpart("chili", foods.CHILI),
    "eggplant": Counterpart("radish", foods.RADISH),
    "corn": Counterpart("pea pod", foods.PEA_POD),
    "broccoli": Counterpart("pumpkin", foods.PUMPKIN),
    "mushroom": Counterpart("onion", foods.ONION),
    # Sweets
    "donut": Counterpart("cookie", foods.COOKIE),
    "cupcake": Counterpart("ice cream", foods.ICE_CREAM),
    "chocolate": Counterpart("popsicle", foods.POPSICLE),
    "jam": Counterpart("honey jar", foods.HONEY_JAR),
    # Other food
    "bread": Counterpart("croissant", foods.CROISSANT),
    "cheese": Counterpart("sushi roll", foods.SUSHI_ROLL),
    "butter": Counterpart("hot dog", foods.HOT_DOG),
    "egg": Counterpart("chicken leg", foods.CHICKEN_LEG),
    "burger": Counterpart("popcorn box", foods.POPCORN_BOX),
    # What holds a drink
    "carton": Counterpart("jug", wares.JUG),
    "juice": Counterpart("milkshake", wares.MILKSHAKE),
    "bottle": Counterpart("wine glass", wares.WINE_GLASS),
    "can": Counterpart("cocktail", wares.COCKTAIL),
    # Things that are not eaten
    "mug": Counterpart("candle", wares.CANDLE),
    "sponge": Counterpart("brush", wares.BRUSH),
    "pan": Counterpart("spatula", wares.SPATULA),
    "cube": Counterpart("star", wares.star),
    "block": Counterpart("drum", wares.drum),
    "roof": Counterpart("umbrella", wares.umbrella),
    "bowl": Counterpart("crown", wares.crown),
    "pot": Counterpart("teapot", wares.teapot),
    "cup": Counterpart("hat", wares.hat),
}
"""By the noun of the kit's kind."""
