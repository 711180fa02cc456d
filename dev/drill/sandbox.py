"""A function's process, as Lambda keeps it: reused, killed at the timeout, replaced when dead."""

import os
import pkgutil
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dev.drill.processes import Child, allow_children
from dev.drill.scenarios import TIMEOUT_SECONDS
from dev.isolation import AS_ON_LAMBDA
from snowfence.testing import Context


class InvocationError(Exception):
    """No response: the handler raised, or its process is gone."""


class Sandbox:
    def __init__(
        self,
        handler: str,
        environment: Mapping[str, str],
        log: Path,
        timeout_seconds: int = TIMEOUT_SECONDS,
    ) -> None:
        self._timeout_seconds = timeout_seconds
        self._arguments = (handler, dict(environment), log)
        self._log = log
        self._process: Child | None = None
        self.timeouts = 0
        self.crashes = 0
        self.retirements = 0

    def invoke(self, event: dict[str, Any]) -> Any:
        self._process = self._process or Child(_serve, *self._arguments)
        logged = self._log.stat().st_size
        try:
            self._process.pipe.send((event, time.time() + self._timeout_seconds))
            response = self._process.receive(self._timeout_seconds)
            if isinstance(response, InvocationError):
                raise response
            return response
        except TimeoutError:
            self.timeouts += 1
        except (EOFError, ConnectionError):
            # To Lambda they are the same. Only snowfence's metric tells them apart.
            if b'"Retired"' in self._log.read_bytes()[logged:]:
                self.retirements += 1
            else:
                self.crashes += 1
        self.kill()
        raise InvocationError

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None


def _serve(poller: Connection, name: str, environment: dict[str, str], log: Path) -> None:
    allow_children()
    os.environ.clear()
    os.environ.update(environment | AS_ON_LAMBDA)
    handler = pkgutil.resolve_name(name)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    poller.send("loaded")
    with suppress(EOFError):
        while True:
            event, deadline = poller.recv()
            os.environ["DRILL_DEADLINE"] = str(deadline)
            try:
                response = handler(event, Context(deadline - time.time()))
            except Exception:
                traceback.print_exc()
                response = InvocationError()
            poller.send(response)
