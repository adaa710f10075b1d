from memobench.kit import Fetch, Item, Script, task


@task("object")
def pointed_out(s: Script) -> None:
    """One of several identical cartons is highlighted; later another."""
    spots = s.row("spot", s.by_level(3, 4, 5), x=-0.13)
    cartons = [s.item("carton", spot, spot.name.replace("spot", "carton")) for spot in spots]
    plate = s.place("plate", x=0.04, y=s.rng.uniform(-0.15, 0.15))
    options = [Fetch(carton, plate) for carton in cartons]

    def highlight_and_ask(carton: Item) -> None:
        s.note("lit", carton.name, f"The {carton.name} lit up.", s.helper.point(carton, mark=True))
        # The hand then points at random cartons, which do not light up.
        for decoy in s.rng.sample(cartons, s.by_level(1, 1, 3)):
            s.helper.point(decoy)
        s.act("Put the carton that lit up most recently on the plate.")

    first = s.vary(cartons)
    highlight_and_ask(first)
    text = ("The {answer}.", "The carton to serve is the {answer}.")
    s.checkpoint("first-carton", "storage", "lit", options, text)

    s.helper.move(first, s.home(first))
    highlight_and_ask(s.vary(carton for carton in cartons if carton is not first))
    text = ("Now the {answer}.", "Another carton has lit up since: serve the {answer}.")
    s.checkpoint("second-carton", "update", "lit", options, text)
