from memobench.kit import Panel, Press, Script, task


@task("temporal")
def two_orders(s: Script) -> None:
    """Two acts under different instructions, one of which is not ASCII."""
    buttons = s.add(Panel(["red", "green"], gap=0.11), x=-0.03).buttons
    for operation, instruction in (
        ("storage", "Press the one that lit."),
        ("update", "Encore, s’il te plaît."),
    ):
        lit = s.vary(buttons)
        s.note("lit", lit.name, f"The {lit.name} lit.", s.helper.flash(lit.lamp))
        s.act(instruction)
        s.checkpoint(operation, operation, "lit", map(Press, buttons), ("{answer}.", "It was {answer}."))
