from memobench.kit import Item, Put, Script, task


@task("object")
def which_bowl(s: Script) -> None:
    """Put the butter in the one of several identical bowls that it came from; at the end, the egg."""
    bowls = s.row("bowl", s.by_level(3, 4, 5), x=-0.14, gap=0.135)
    pads = s.rng.sample(s.row("pad", 2, x=0.04, gap=0.2), 2)
    first = s.vary(bowls)
    butter = s.item("butter", first)
    egg = s.item("egg", s.vary(bowl for bowl in bowls if bowl is not first))
    outside = {butter: pads[0], egg: pads[1]}

    def take_out(item: Item) -> None:
        bowl = s.where(item).name
        s.note(
            item.name, bowl, f"The {item.name} was taken from the {bowl}.", s.helper.move(item, outside[item])
        )

    def ask(item: Item) -> list[Put]:
        s.act(f"Put the {item.name} in the bowl that it was last in.")
        return [Put(item, bowl) for bowl in bowls]

    s.helper.look(butter, egg)
    for item in s.rng.sample([butter, egg], 2):
        take_out(item)
    text = ("The {answer}.", "The butter came from the {answer}.")
    s.checkpoint("butter", "storage", "butter", ask(butter), text)

    others = [bowl for bowl in bowls if bowl is not first]
    last = s.vary(others)
    for bowl in [*s.rng.sample([bowl for bowl in others if bowl is not last], s.by_level(0, 1, 3)), last]:
        s.helper.move(butter, bowl)
    take_out(butter)
    text = ("Now the {answer}.", "The butter was last in the {answer}.")
    s.checkpoint("butter-again", "update", "butter", ask(butter), text)

    s.helper.move(butter, outside[butter])
    text = ("Back to the {answer}.", "The egg came from the {answer}, at the very start.")
    s.checkpoint("egg", "storage", "egg", ask(egg), text, ruled_out=[first.name])
