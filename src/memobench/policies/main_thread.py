"""Runs a server's event loop on a thread of its own, and its policy on the thread that made the policy.

The policy can then call `asyncio.run` and set signal handlers, as it can in a worker.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")
CLOSE_SECONDS = 2.0


class MainThreadCaller:
    """Makes the calls that a coroutine asks for, one at a time, on the thread that called `run`."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()

    async def call(self, function: Callable[[], _T]) -> _T:
        result: Future[_T] = Future()
        self._calls.put((function, result))
        return await asyncio.wrap_future(result)

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        """Runs `main` to its end, or until Ctrl-C, and raises what it raises."""
        loop = asyncio.new_event_loop()
        task = loop.create_task(main)
        thread = threading.Thread(target=self._run_loop, args=(task,), daemon=True)
        thread.start()
        try:
            self._answer_calls()
        finally:
            with suppress(RuntimeError):  # The loop has closed already.
                loop.call_soon_threadsafe(task.cancel)
            thread.join(CLOSE_SECONDS)
        task.result()

    def _answer_calls(self) -> None:
        while (request := self._calls.get()) is not None:
            _answer(*request)

    def _run_loop(self, task: asyncio.Task[None]) -> None:
        with asyncio.Runner(loop_factory=task.get_loop) as runner:
            runner.run(asyncio.wait([task]))
        self._calls.put(None)


def _answer(function: Callable[[], _T], result: Future[_T]) -> None:
    if not result.set_running_or_notify_cancel():
        return
    try:
        result.set_result(function())
    except KeyboardInterrupt:
        raise
    except Exception as error:
        result.set_exception(error)
    except BaseException as error:  # The policy's `sys.exit` fails one request, and leaves the server up.
        failure = RuntimeError(f"The policy raised {error!r}.")
        failure.__cause__ = error
        result.set_exception(failure)
