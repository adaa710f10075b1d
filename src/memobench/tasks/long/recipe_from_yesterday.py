from memobench.kit import Fetch, Panel, Press, Script, task

DISHES = [
    *("soup", "stew", "pie", "salad", "curry", "cake", "tart", "sauce", "roast", "pasta", "pizza", "toast"),
    *("broth", "gratin", "risotto", "omelette", "pudding", "waffle", "taco", "chowder", "muffin", "quiche"),
    *("paella", "ramen", "crumble", "fritter", "goulash", "pancake"),
]


@task("procedural", continuing=True)
def recipe_from_yesterday(s: Script) -> None:
    """A recipe is shown at each visit. Several visits later, with the table changed, make it."""
    row, pads = s.row("spot", s.by_level(3, 5, 5), x=-0.17), s.row("pad", 2, x=-0.3, gap=0.3)
    s.busy_with(s.item("sponge", pads[0]), pads)
    items, bowl = s.items(row), s.place("bowl", x=0.0, y=-0.22)
    colours = s.rng.sample(["red", "green", "blue", "yellow"], s.by_level(3, 4, 4))
    buttons = s.add(Panel(colours, gap=0.09), x=0.0, y=0.08).buttons
    made, lag = s.by_level(1, 6, 18), s.by_level(2, 4, 8)
    dishes = s.rng.sample(DISHES, made + lag)
    # Neighbours change places at random, so the number of visits from showing to making varies.
    order = [dishes[0], *sorted(dishes[1:made], key=lambda dish: dishes.index(dish) + s.rng.uniform(0, 2))]

    def show(dish: str) -> None:
        draw = s.vary if dish in order else s.rng.choice
        s.helper.show(dish)
        for step in ("first", "second"):
            item = draw(items)
            sentence = f"The {step} ingredient of the {dish} was the {item.name}."
            s.note(f"{dish} {step}", item.name, sentence, s.helper.lift(item))
        button = draw(buttons)
        s.note(f"{dish} heat", button.name, f"The {dish} needed the {button.name}.", s.helper.press(button))

    def make(n: int, dish: str) -> None:
        for step in ("first", "second"):
            places = {item.name: (item, s.where(item)) for item in items}
            s.act(f"Make the {dish}: put its {step} ingredient in the bowl.")
            text = ("The {answer}.", f"The {step} ingredient of the {{dish}} is the {{answer}}.")
            options = [Fetch(item, bowl) for item in items]
            taken = s.checkpoint(f"{step}-{n}", "storage", f"{dish} {step}", options, text, dish=dish)
            s.helper.move(*places[taken])
        s.act(f"Finish the {dish}: press its button.")
        text = ("The {answer}.", "The {dish} needs the {answer}.")
        s.checkpoint(f"heat-{n}", "storage", f"{dish} heat", map(Press, buttons), text, dish=dish)

    s.brief(
        "Learn each recipe: a card names it, the hand lifts its first and its second ingredient, which may "
        "be the same, and presses its button."
    )
    for visit, dish in enumerate(dishes):
        s.visit(moves=dict(zip(s.rng.sample(items, len(items)), row, strict=True)))
        show(dish)
        s.busy(s.rng.uniform(0.5, 1.5) * (s.by_level(22, 34, 50) if visit < lag else s.by_level(4, 3, 25)))
        if visit >= lag:
            make(visit - lag + 1, order[visit - lag])
