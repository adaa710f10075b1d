from memobench.kit import Fetch, Log, Script, follow, shuffle, task


@task("spatial", version=2)
def shell_game(s: Script) -> None:
    """A cube under one of several cups, in rounds with no, one and several swaps."""
    spots = {
        spot.name.replace("spot", "cup"): spot for spot in s.row("spot", s.by_level(3, 3, 4), -0.13, gap=0.14)
    }
    pad = s.place("pad", x=0.05, y=s.rng.uniform(-0.15, 0.15))
    colour = s.rng.choice(["red", "blue", "purple"])
    start = s.vary(spots)
    s.item("yellow cube", spots[start])
    for name, spot in spots.items():
        s.item(f"{colour} cup", spot, f"cup from the {name}")

    def decoy() -> None:
        s.decoy({name: s.on(spot) for name, spot in spots.items()})

    def ask() -> dict[str, Fetch]:
        s.act("Lift the cup that covers the cube, and put that cup on the pad.")
        return {name: Fetch(s.on(spot), pad) for name, spot in spots.items()}

    s.note("cube", start, f"The cube was under the {start}.", s.helper.lift(s.on(spots[start])))
    decoy()
    s.checkpoint("no-swap", "storage", "cube", ask(), ("The {answer}.", "The cube is under the {answer}."))

    s.helper.move(s.on(pad), spots[start])
    moved = s.vary(name for name in spots if name != start)
    with s.random_timing(8):
        cue = s.helper.swap(spots[start], spots[moved])
        s.note("cube", moved, f"A swap took the cube under the {moved}.", cue)
        decoy()
    text = ("Now the {answer}.", "After the swap, the cube is under the {answer}.")
    s.checkpoint("one-swap", "update", "cube", ask(), text)

    def tracked(log: Log) -> str:
        return str(follow(log.recall("cube"), log.history("swap")))

    s.helper.move(s.on(pad), spots[moved])
    with s.random_timing(2):
        for a, b in shuffle(s.rng, list(spots), moved, s.vary(spots), s.by_level(2, 3, 7)):
            s.note("swap", (a, b), f"The {a} and the {b} changed places.", s.helper.swap(spots[a], spots[b]))
        decoy()
    text = ("In the end, the {answer}.", "After all the swaps, the cube is under the {answer}.")
    s.checkpoint("many-swaps", "compression", tracked, ask(), text)
