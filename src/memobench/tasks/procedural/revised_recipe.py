from memobench.kit import Fetch, Item, Panel, Press, Script, task


@task("procedural", version=2)
def revised_recipe(s: Script) -> None:
    """A recipe of three steps is shown. Then its second step is shown again, changed."""
    row = s.row("spot", s.by_level(4, 4, 5), x=-0.18)
    items = s.items(row)
    bowl, plate = s.place("bowl", x=-0.01, y=-0.25), s.place("plate", x=-0.01, y=0.25)
    colours = s.rng.sample(["red", "green", "blue", "yellow"], s.by_level(2, 3, 3))
    buttons = s.add(Panel(colours), x=0.0).buttons

    first = s.vary(items)
    second = s.vary(item for item in items if item is not first)
    setting = s.vary(buttons)
    dropped = s.rng.sample([item for item in items if item not in (first, second)], s.by_level(1, 1, 3))

    def step(number: int, item: Item, heading: str = "") -> None:
        s.helper.show(f"{heading}step {number}")
        s.note(f"step {number}", item.name, f"Step {number} took the {item.name}.", s.helper.lift(item))

    with s.random_timing(16):
        step(1, first)
        step(2, dropped[0])
        s.helper.show("step 3")
        s.note("step 3", setting.name, f"Step 3 was the {setting.name}.", s.helper.press(setting))
        for item in (*dropped[1:], second):
            step(2, item, "new\n")
        s.decoy(items)

    s.act(
        "Follow the recipe as it now stands: put the item lifted for step 1 in the bowl, put that for step 2 "
        "on the plate, and press the button of step 3."
    )
    text = ("The {answer}.", "Step 1 puts the {answer} in the bowl.")
    s.checkpoint("step-1", "storage", "step 1", [Fetch(item, bowl) for item in items], text)
    text = ("Now the {answer}.", "Step 2 was changed, and puts the {answer} on the plate.")
    s.checkpoint(
        "step-2", "update", "step 2", [Fetch(item, plate) for item in items if item is not first], text
    )
    s.checkpoint(
        "step-3", "storage", "step 3", map(Press, buttons), ("The {answer}.", "Step 3 presses the {answer}.")
    )
