"""The function behind each command. Their modules import the library only once they run."""

from collections.abc import Callable

from memobench.cli import (
    audit,
    collect,
    compare,
    demo,
    doctor,
    eval,
    export,
    labels,
    play,
    replay,
    report,
    serve,
    study,
    tasks,
    train,
)  # fmt: skip

MAIN: dict[str, Callable[..., int]] = {
    module.__name__.rpartition(".")[2]: module.main
    for module in (
        audit,
        collect,
        compare,
        demo,
        doctor,
        eval,
        export,
        labels,
        play,
        replay,
        report,
        serve,
        study,
        tasks,
        train,
    )
}
