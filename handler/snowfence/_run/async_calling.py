"""Runs an `async def` handler as tasks on one event loop that outlives the invocation.

The engine is blocking code. It runs on a helper thread and hands each message to the loop, which
stays on the thread that Lambda called.
"""

import asyncio
import inspect
import warnings
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, ParamSpec, TypeVar

from snowfence._edge.deadline import Deadline
from snowfence._read.message import Message
from snowfence._run.calling import Call, refuse_unfinished

P = ParamSpec("P")
T = TypeVar("T")

_thread_jobs: ContextVar[list[Future[Any]]] = ContextVar("snowfence_thread_jobs")


class AsyncCaller:
    def __init__(self, function: Callable[[Message[Any]], Awaitable[object]]) -> None:
        self._function = function
        self._loop: asyncio.AbstractEventLoop | None = None

    def host(self, engine: Callable[[], T]) -> T:
        with ThreadPoolExecutor(1) as helper:
            if _a_loop_is_running():
                # Called from an async test. One thread cannot run two loops.
                return helper.submit(copy_context().run, self.host, engine).result()
            if self._loop is None or self._loop.is_closed():
                self._loop = _this_threads_loop()
            loop = self._loop
            result = helper.submit(copy_context().run, engine)
            finished = asyncio.wrap_future(result, loop=loop)
            finished.add_done_callback(lambda _: loop.stop())
            while not finished.done():
                # A task that raises one of these stops the loop. Whoever awaits it gets it too.
                with suppress(SystemExit, KeyboardInterrupt):
                    loop.run_forever()
            return finished.result()

    def call(self, message: Message[Any], deadline: Deadline) -> Call:
        assert self._loop is not None
        jobs: list[Future[Any]] = []
        _thread_jobs.set(jobs)
        task = asyncio.run_coroutine_threadsafe(self._guarded(message, deadline), self._loop)
        try:
            return task.result()
        except CancelledError as exception:
            return Call(deadline.left(), exception=exception)
        finally:
            # Cancelling `await asyncio.to_thread(...)` leaves the thread running.
            wait(jobs)

    async def _guarded(self, message: Message[Any], deadline: Deadline) -> Call:
        seconds = deadline.left()
        if seconds <= 0:
            return Call(seconds, interrupted=True)
        timeout, exception = asyncio.timeout(seconds), None
        try:
            async with timeout:
                refuse_unfinished(await self._function(message))
        except BaseException as raised:
            exception = raised
        while strays := _left_running_by_gather():
            _, overdue = await asyncio.wait(strays, timeout=max(0, deadline.left()))
            for task in overdue:
                task.cancel()
            await asyncio.wait(strays)
        return Call(seconds, timeout.expired(), exception)


def _left_running_by_gather() -> list[asyncio.Task[Any]]:
    """When one branch of the current message's `gather` raises, the others run on.

    Other tasks that it started may be a connection pool's, and must live. Only the callback that
    gather puts on its branches tells them apart.
    """
    return [
        task
        for task in asyncio.all_tasks()
        for callback, context in getattr(task, "_callbacks", None) or ()
        if context.get(_thread_jobs) is _thread_jobs.get()
        and getattr(callback, "__qualname__", "") == "gather.<locals>._done_callback"
        and inspect.getclosurevars(callback).nonlocals["outer"].done()
    ]


class _TrackingExecutor(ThreadPoolExecutor):
    """Notes each job for the message that started it."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        job = super().submit(fn, *args, **kwargs)
        _thread_jobs.get([]).append(job)
        return job


def _a_loop_is_running() -> bool:
    with suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False


def _this_threads_loop() -> asyncio.AbstractEventLoop:
    """The current loop if there is one: clients that were made at import time are bound to it."""
    loop = None
    with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        loop = asyncio.get_event_loop()
    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
    # Threads start on demand. The default limit, 6 on Lambda, would undercut `concurrency`.
    loop.set_default_executor(_TrackingExecutor(256))
    return loop
