from memobench.kit import Fetch, Item, Log, Script, task


@task("object")
def picked_up(s: Script) -> None:
    """Serve the carton that the hand picked up: the only one, then the latest, then the one lifted twice."""
    back = s.row("spot", s.by_level(3, 4, 5), x=-0.12, gap=0.125)
    cartons = [s.item("juice", spot, spot.name.replace("spot", "carton")) for spot in back]
    tray = s.place("tray", x=0.04, y=s.rng.uniform(-0.12, 0.12))
    options = [Fetch(carton, tray) for carton in cartons]

    def handle(fact: str, lifted: list[Item]) -> None:
        """Lifts the cartons, and then points at random ones, so that the hand's last position is no clue."""
        for carton in lifted:
            s.note(fact, carton.name, f"The hand picked up the {carton.name}.", s.helper.lift(carton))
        for decoy in s.rng.sample(cartons, s.by_level(1, 1, 2)):
            s.helper.point(decoy)

    def clear_tray() -> None:
        """Returns the carton behind the screen, so that carrying it back is not mistaken for a cue."""
        with s.helper.screen([*back, tray]) as put:
            put(served := s.on(tray), s.home(served))

    first = s.vary(cartons)
    handle("picked up", [first])
    s.act("Take the carton that the hand picked up last, and put it on the tray.")
    s.checkpoint(
        "lifted", "storage", "picked up", options, ("The {answer}.", "The hand picked up the {answer}.")
    )

    clear_tray()
    handle("picked up", [s.rng.choice(cartons), s.vary(carton for carton in cartons if carton is not first)])
    s.act("Take the carton that the hand picked up last, and put it on the tray.")
    text = ("Now the {answer}.", "The last that the hand picked up was the {answer}.")
    s.checkpoint("lifted-last", "update", "picked up", options, text)

    def twice(log: Log) -> set[str]:
        lifts = log.history("last round")
        return {name for name in lifts if lifts.count(name) == 2}

    clear_tray()
    handle("last round", s.rng.sample([*cartons, s.vary(cartons)], len(cartons) + 1))
    s.act("Take the carton that the hand picked up twice in this round, and put it on the tray.")
    text = ("Twice: the {answer}.", "The hand picked up each carton once, but the {answer} twice.")
    s.checkpoint("lifted-twice", "compression", twice, options, text)
