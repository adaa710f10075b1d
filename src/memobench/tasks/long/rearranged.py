from memobench.kit import Canisters, Hatch, Item, Panel, Press, Put, Script, task

COLOURS = ["red", "green", "blue", "yellow", "purple"]


class _FarPress(Press):
    """The buttons are beyond the canisters, so the arm needs longer to get there."""

    steps = 70


@task("spatial", continuing=True)
def rearranged(s: Script) -> None:
    """The same things are moved from canister to canister, also while the robot works. Where is each now?"""
    colours = s.rng.sample(COLOURS, s.by_level(3, 5, 5))
    # The robot works behind the canisters, where its arm cannot hide them.
    hatches = s.add(Canisters(colours), x=-0.075).hatches
    buttons = dict(zip(hatches, s.add(Panel(colours, gap=0.12), x=0.06).buttons, strict=True))
    pads = s.row("pad", 2, x=-0.29, gap=0.3)
    sponge = s.item("sponge", pads[0])
    items = s.items([None] * s.by_level(4, 7, 10))
    questions, turn = s.by_level(2, 12, 34), len(items)
    where: dict[Item, Hatch] = {}
    answers: dict[int, Hatch] = {}

    def fact(n: int) -> str:
        return f"{items[n % turn].name}, round {n // turn + 1}"

    def pause() -> None:
        s.helper.leave()
        s.busy(s.rng.uniform(0, s.by_level(9, 4, 7)))

    def move(n: int, last: bool) -> None:
        """Moves the item of question `n`. Only its last move takes it to the answer."""
        item = items[n % turn]
        if n not in answers:
            answers[n] = s.vary(hatches) if n < questions else s.rng.choice(hatches)
        others = [hatch for hatch in hatches if hatch not in (answers[n], where.get(item))]
        goal = answers[n] if last else others[int(s.rng.random() * len(others))]
        cue, where[item] = s.helper.drop(item, goal, out_of=where.get(item)), goal
        s.note(fact(n), goal.name, f"The {item.name} went into the {goal.name}.", cue)

    s.brief("Keep track of which canister each thing is in.")
    # Each pass starts the moves of one item, goes on with those of two others, and asks about an older one.
    moves = [s.rng.randint(2, s.by_level(2, 4, 7)) for _ in range(questions + turn)]
    for now in range(questions + turn - 1):
        due = [(n, now - n + 1 == moves[n]) for n in range(now + 1) if now - n < moves[n]]
        s.rng.shuffle(due)
        during_chore = s.rng.choice(due) if s.rng.random() < 0.5 else None
        for job in due:
            pause()
            if job != during_chore:
                move(*job)
                continue
            pad = pads[s.where(sponge) is pads[0]]
            s.act(f"Put the sponge on the {pad.name}.")
            s.require(Put(sponge, pad))
            with s.meanwhile():
                s.helper.wait(s.rng.randint(1, 50))
                move(*job)
        if (n := now - turn + 1) >= 0:
            pause()
            item = items[n % turn]
            s.act(f"Press the button that has the colour of the canister that now holds the {item.name}.")
            options = {hatch.name: _FarPress(button) for hatch, button in buttons.items()}
            text = ("Now the {answer}.", "The {item} was last moved to the {answer}.")
            s.checkpoint(f"where-{n + 1}", "update", fact(n), options, text, item=item.name)
