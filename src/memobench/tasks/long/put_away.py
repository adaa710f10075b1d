from memobench.kit import Open, Pantry, Put, Script, task


@task("spatial", continuing=True)
def put_away(s: Script) -> None:
    """Groceries are stowed over minutes, some by the hand and some by the robot. Fetch the named ones."""
    pantry = s.add(Pantry(s.by_level(3, 5, 5)), x=-0.29)
    plate, pads = s.place("plate", x=0.06, y=0.0), s.row("pad", 2, x=0.05, gap=0.42)
    s.busy_with(s.item("sponge", pads[0]), pads)
    groceries = s.items([None] * s.by_level(4, 16, 24))
    columns = list(zip(pantry.hatches, pantry.drawers, strict=True))

    first, *rest = groceries
    by_robot, by_hand = rest[2::4], [item for n, item in enumerate(rest) if n % 4 != 2]
    asked = s.rng.sample(by_robot, s.by_level(1, 2, 4)) + s.rng.sample(by_hand, s.by_level(1, 7, 15))
    asked = [first, *s.rng.sample(asked, len(asked))]

    s.brief("Remember where each grocery is put away. What goes into a hatch falls into the drawer below it.")
    hatch_of = {}
    for item in groceries:
        hatch, drawer = s.vary(columns) if item in asked else s.rng.choice(columns)
        hatch_of[item] = hatch
        if item in by_robot:
            s.helper.move(item, plate)
            s.act(f"Put the {item.name} in the {hatch.name}.")
            s.require(Put(item, hatch))
            s.note(item.name, drawer.name, f"The robot dropped the {item.name} into the {drawer.name}.")
            s.helper.move_unseen(item, s.off_scene(item))
        else:
            cue = s.helper.drop(item, hatch)
            s.note(item.name, drawer.name, f"The hand dropped the {item.name} into the {drawer.name}.", cue)
        s.busy(2 + s.rng.uniform(0, 2) * s.by_level(2, 4, 42))
    s.busy(s.by_level(8, 40, 60))

    for n, item in enumerate(asked, start=1):
        s.helper.move_unseen(item, hatch_of[item].below)
        s.act(f"Open the drawer that holds the {item.name}, and put the {item.name} on the plate.")
        options = {drawer.name: (Open(drawer), Put(item, plate)) for drawer in pantry.drawers}
        text = ("The {answer}.", "The {item} was put away in the {answer}.")
        opened = s.checkpoint(f"fetch-{n}", "storage", item.name, options, text, item=item.name)
        if n < len(asked):
            s.helper.shut(options[opened][0].control)
            s.helper.move(item, s.off_scene(item))
