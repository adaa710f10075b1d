"""Imports the module of every command, for `main` to look up by name.

This is quick, because those modules import the library only when they run.
"""

from memobench.cli import (  # noqa: F401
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
    view,
)
