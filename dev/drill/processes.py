"""Starts the drill's processes: a hundred or so, each forked with its libraries loaded."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

_START_SECONDS = 120

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["dev.drill.preload"])


class Child:
    """A process that runs `serve(pipe, *arguments)`, and has sent its `greeting` on the pipe."""

    def __init__(self, serve: Callable[..., None], *arguments: object) -> None:
        self.pipe: Connection
        self.pipe, theirs = _forks.Pipe()
        self._process = _forks.Process(target=serve, args=(theirs, *arguments), daemon=True)
        self._process.start()
        theirs.close()
        if not self.pipe.poll(_START_SECONDS):
            self.kill()
            raise TimeoutError(f"{serve.__module__} did not start in {_START_SECONDS} s.")
        self.greeting: Any = self.pipe.recv()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()
