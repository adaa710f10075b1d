"""Compiles numeric functions with numba, which takes half a second to import."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])


def compiled(function: _F) -> _F:
    """Compiles a function at its first call. The machine code is cached if there is somewhere to write it."""
    dispatcher = numba.njit(error_model="numpy")(function)
    # numba raises the first if neither the installation nor the home folder is writable, and the second if
    # NUMBA_DISABLE_JIT has left the function as it was.
    with suppress(RuntimeError, AttributeError):
        dispatcher.enable_caching()
        # A full disk or quota shows only when the code is saved.
        dispatcher._cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
    return cast(_F, dispatcher)
