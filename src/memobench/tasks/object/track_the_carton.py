from memobench.kit import Fetch, Log, Script, follow, shuffle, task


@task("object", version=2)
def track_the_carton(s: Script) -> None:
    """A carton is marked, the mark fades, and the cartons are shuffled. Each round marks one afresh."""
    row = s.row("spot", s.by_level(3, 4, 5), x=-0.14)
    spots = {spot.name.replace("spot", "carton"): spot for spot in row}
    names = list(spots)
    for i, spot in enumerate(row):
        s.item("carton", spot, f"carton {i}")
    plate = s.place("plate", x=0.05, y=s.rng.uniform(-0.12, 0.12))

    def mark(fact: str, name: str) -> None:
        s.note(fact, name, f"The {name} lit up.", s.helper.flash(s.on(spots[name]).mark))

    def decoy() -> None:
        s.decoy({name: s.on(spot) for name, spot in spots.items()})

    def ask() -> dict[str, Fetch]:
        s.act("Put the carton that lit up most recently on the plate, wherever it has gone since.")
        return {name: Fetch(s.on(spot), plate) for name, spot in spots.items()}

    mark("unmoved", here := s.vary(names))
    s.helper.swap(*s.rng.sample([spots[name] for name in names if name != here], 2))
    decoy()
    text = ("The {answer}.", "The marked carton did not move: it is the {answer}.")
    s.checkpoint("others-moved", "storage", "unmoved", ask(), text)

    s.helper.move(s.on(plate), spots[here])
    there = s.vary(names)
    with s.random_timing(7):
        mark("moved once", here := s.vary(name for name in names if name != there))
        s.note("moved once", there, f"A swap made it the {there}.", s.helper.swap(spots[here], spots[there]))
        decoy()
    text = ("Now the {answer}.", "The marked carton moved, and is now the {answer}.")
    s.checkpoint("moved-once", "update", "moved once", ask(), text)

    def tracked(log: Log) -> str:
        return str(follow(log.recall("shuffled"), log.history("swap")))

    s.helper.move(s.on(plate), spots[there])
    with s.random_timing(2):
        mark("shuffled", here := s.rng.choice(names))
        for a, b in shuffle(s.rng, names, here, s.vary(names), s.by_level(2, 4, 8)):
            s.note("swap", (a, b), f"The {a} and the {b} changed places.", s.helper.swap(spots[a], spots[b]))
        decoy()
    text = ("In the end, the {answer}.", "After the shuffle, the marked carton is the {answer}.")
    s.checkpoint("shuffled", "compression", tracked, ask(), text)
