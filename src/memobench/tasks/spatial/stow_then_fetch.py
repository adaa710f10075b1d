from memobench.kit import Cabinet, Drawer, Item, Open, Operation, Put, Script, Shut, task


@task("spatial")
def stow_then_fetch(s: Script) -> None:
    """The robot stows two items itself, and is later asked for them. One is stowed again elsewhere."""
    drawers = s.add(Cabinet(s.by_level(4, 4, 5)), x=-0.29).drawers
    a, b = s.items(s.row("plate", 2, x=0.05, gap=0.3))

    def stow(item: Item, drawer: Drawer) -> None:
        s.act(f"Open the {drawer.name}, put the {item.name} in it, and shut it.")
        s.require(Open(drawer), Put(item, drawer.inside), Shut(drawer))
        s.note(item.name, drawer.name, f"The robot put the {item.name} in the {drawer.name}.")

    def fetch(name: str, operation: Operation, item: Item, text: tuple[str, str], *used: Drawer) -> None:
        plate = s.home(item)
        s.act(f"Open the drawer that holds the {item.name}, and put the {item.name} on the {plate.name}.")
        options = [[Open(drawer), Put(item, plate)] for drawer in drawers]
        s.checkpoint(
            name, operation, item.name, options, text, ruled_out=[d.name for d in used], item=item.name
        )

    first = s.vary(drawers)
    second = s.vary(drawer for drawer in drawers if drawer is not first)
    for item, drawer in s.rng.sample([(a, first), (b, second)], 2):
        stow(item, drawer)
    fetch("first-stowed", "storage", a, ("The {answer}.", "The {item} was stowed in the {answer}."))
    s.helper.shut(first)

    stow(a, s.vary(drawer for drawer in drawers if drawer not in (first, second)))
    fetch("other-stowed", "storage", b, ("The {answer}.", "The {item} is still in the {answer}."), first)
    s.helper.shut(second)
    for decoy in s.rng.sample(drawers, s.by_level(1, 3, 4)):
        s.helper.shut(decoy)
    text = ("Now the {answer}.", "The {item} was last stowed in the {answer}.")
    fetch("stowed-again", "update", a, text, second)
