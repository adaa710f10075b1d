from memobench.kit import Fetch, Put, Script, task


@task("procedural", version=2)
def buffered_swap(s: Script) -> None:
    """Move A aside, put B in its place, and bring A back to where B was, by the shown route."""
    homes = s.row("spot", s.by_level(3, 4, 5), x=-0.16)
    pads = s.row("pad", s.by_level(4, 4, 5), x=0.01)
    items = s.items(homes)
    a = s.rng.choice(items)
    aside = s.vary(pads)
    b = s.vary(item for item in items if item is not a)
    way_back = s.vary(pad for pad in pads if pad is not aside)
    last_stop = s.vary(pad for pad in pads if pad not in (aside, way_back))
    a_home, b_home = s.where(a), s.where(b)

    with s.random_timing(15):
        cue = s.helper.move(a, aside)
        s.note("aside", aside.name, f"The {a.name} was set aside on the {aside.name}.", cue)
        s.note("route", aside.name, f"The {a.name} went to the {aside.name}.", cue)
        s.note("partner", b.name, f"The {b.name} took its place.", s.helper.move(b, a_home))
        for stop in (way_back, last_stop):
            s.note("route", stop.name, f"The {a.name} went to the {stop.name}.", s.helper.move(a, stop))
        s.helper.move(a, b_home)
        s.decoy(pads)
    with s.helper.screen(homes) as put:
        put(a, a_home)
        put(b, b_home)

    s.act(f"Repeat the five moves of the swap in the video, starting with the {a.name}.")
    text = ("The {answer}.", "The {a} is set aside on the {answer}.")
    s.checkpoint("aside", "storage", "aside", [Put(a, pad) for pad in pads], text, a=a.name)
    partners = [Fetch(item, a_home) for item in items if item is not a]
    text = ("The {answer}.", "The {answer} goes where the {a} was.")
    s.checkpoint("partner", "storage", "partner", partners, text, a=a.name)
    stops = [Put(a, pad) for pad in pads if pad is not aside]
    text = ("By the {answer}.", "The second stop of the {a} is the {answer}.")
    s.checkpoint("way-back", "compression", lambda log: log.history("route")[1], stops, text, a=a.name)
    stops = [Put(a, pad) for pad in pads if pad is not way_back]
    text = ("Last the {answer}.", "The last pad of the {a} is the {answer}.")
    s.checkpoint("last-stop", "update", "route", stops, text, a=a.name)
    s.require(Put(a, b_home))
