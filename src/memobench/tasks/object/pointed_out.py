from memobench.kit import Fetch, Item, Script, task


@task("object", version=2)
def pointed_out(s: Script) -> None:
    """One of several identical cartons is highlighted; later another."""
    spots = s.row("spot", s.by_level(3, 4, 5), x=-0.13)
    cartons = [s.item("carton", spot, spot.name.replace("spot", "carton")) for spot in spots]
    plate = s.place("plate", x=0.04, y=s.rng.uniform(-0.15, 0.15))
    options = [Fetch(carton, plate) for carton in cartons]
    instruction = "Put the carton that lit up most recently on the plate."

    def point(carton: Item, *, lit: bool) -> None:
        fact, verb = ("lit", "lit up") if lit else ("decoy", "stayed dark")
        s.note(fact, carton.name, f"The {carton.name} {verb}.", s.helper.point(carton, mark=lit))

    first = s.vary(cartons)
    point(first, lit=True)
    s.decoy(cartons, s.by_level(1, 1, 3))
    s.act(instruction)
    text = ("The {answer}.", "The carton to serve is the {answer}.")
    s.checkpoint("first-carton", "storage", "lit", options, text)

    s.helper.move(first, s.home(first))
    second = s.vary(carton for carton in cartons if carton is not first)
    # The hand points at every carton, so only the light tells which one is meant.
    order = s.rng.sample([carton for carton in cartons if carton is not second], len(cartons) - 1)
    order.insert(s.rng.randrange(len(cartons)), second)
    with s.random_timing(s.by_level(7, 4, 4)):
        for carton in order:
            point(carton, lit=carton is second)
        s.decoy(cartons)
    s.act(instruction)
    text = ("Now the {answer}.", "Another carton has lit up since: serve the {answer}.")
    s.checkpoint("second-carton", "update", "lit", options, text)
