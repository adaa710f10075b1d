from memobench.kit import Bell, Hatch, Item, Open, Pantry, Script, Shut, task


@task("spatial", continuing=True)
def behind_the_screen(s: Script) -> None:
    """Items go into drawers and are moved, some in view and some behind a screen. Find one, or else ring."""
    pantry = s.add(Pantry(s.by_level(3, 4, 4)), x=-0.29)
    drawers = dict(zip(pantry.hatches, pantry.drawers, strict=True))
    bell = s.add(Bell(), x=0.06, y=0.2).button
    pads = s.row("pad", 2, x=0.06, y=-0.12, gap=0.16)
    s.busy_with(s.item("white block", pads[0]), pads)
    batches, count, seconds = s.by_level((1, 4, 11), (1, 12, 17), (2, 18, 21))
    decoy, *items = s.items([None] * (count + 1))
    s.brief("Remember where each item goes. One that goes behind the screen may end in any drawer.")

    def stow(fact: str, item: Item, hatch: Hatch | None, out_of: Hatch | None = None) -> None:
        """Puts the item in through a hatch or, with None, in some drawer behind the screen."""
        start = s.now
        if hatch:
            name = drawers[hatch].name
            s.note(fact, name, f"The {item.name} went into the {name}.", s.helper.drop(item, hatch, out_of))
        else:
            if out_of:
                s.helper.take_out(item, out_of)
            with s.helper.screen(pantry.hatches):
                cue = s.helper.hold_up(item, behind_screen=True)
                s.note(fact, None, f"The {item.name} was put away behind the screen.", cue)
        s.busy(until=start + (10 if out_of else 7))  # Twins are in step from here.
        s.busy(seconds - 10 + s.rng.uniform(-1, 1))

    for batch in range(batches):
        facts = {item: f"{item.name} {batch + 1}" for item in s.rng.sample(items, count)}
        moved, last, first = s.rng.sample(items, count // 2), {}, {}
        for item, fact in facts.items():
            last[item] = first[item] = s.vary([*drawers, None])
            if item in moved:
                first[item] = s.vary(hatch for hatch in [*drawers, None] if hatch is not last[item])
            stow(fact, item, first[item])
        s.busy(s.rng.uniform(0, 10))
        for item in moved:
            others = [
                hatch for hatch in s.rng.sample(pantry.hatches, len(drawers)) if hatch is not last[item]
            ]
            stow(facts[item], item, last[item], out_of=first[item] or others[0])
        into = s.rng.choice(pantry.hatches)
        sentence = f"The {decoy.name} went into the {drawers[into].name}."
        s.note("decoy", drawers[into].name, sentence, s.helper.drop(decoy, into))
        s.busy(s.rng.uniform(1, 15))

        asked = s.rng.sample(items, count)
        pairs = zip([i for i in asked if i not in moved], [i for i in asked if i in moved], strict=True)
        for n, item in enumerate(item for pair in pairs for item in pair):
            end, hatch = s.now + max(15, seconds), last[item]
            s.helper.move_unseen(item, hatch.below if hatch else s.off_scene(item))
            s.act(
                f"Open the drawer that holds the {item.name}, and shut it. If you cannot know, ring the bell."
            )
            s.checkpoint(
                f"{'moved' if item in moved else 'kept'}-{(batch * count + n) // 2 + 1}",
                "update" if item in moved else "storage",
                facts[item],
                [[Open(drawer), Shut(drawer)] for drawer in pantry.drawers],
                ("The {answer}.", "The {item} is in the {answer}."),
                not_shown=bell,
                item=item.name,
            )
            if (batch, n) == (batches - 1, count - 1):
                break
            s.helper.move_unseen(item, s.off_scene(item))
            s.busy(until=end)
