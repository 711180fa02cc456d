"""Does what Lambda does: polls a queue, invokes the handler, and replaces its processes."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from snowfence._edge.dev_url import key_of
from snowfence.cli._errors import CommandError
from snowfence.cli.dev._invocation import Invocation
from snowfence.cli.dev._lines import show
from snowfence.cli.dev._process import HandlerProcess
from snowfence.cli.dev._reports import (
    Load,
    Loaded,
    NotLoaded,
    Watch,
)
from snowfence.cli.dev._sources import Listing, list_sources
from snowfence.cli.dev._stack import Stack

_WATCH_SECONDS = 0.2


class Pool:
    """The processes of one handler. Each has a thread here, and runs one version of the code."""

    def __init__(self, target: Mapping[str, str], environment: Mapping[str, str]) -> None:
        self._target = target
        self._environment = environment
        self._name = f"{target['module']}:{target['function']}"
        self._listings: dict[str, Listing] = {}
        self._version = 0
        """Counts the saves."""
        self._loaded_version = 0
        self._broken_version: int | None = None
        self._loading = threading.Lock()
        """One process loads at a time, so that the first is ready soonest."""
        self._owning = threading.Lock()
        self._processes: set[HandlerProcess] = set()
        self._is_stopped = False
        self._spare = self._new_process()
        """It has imported snowfence and none of the user's code, which makes a reload quick."""

    def load(self) -> str:
        """Loads the first process, and returns the name of the handler's queue."""
        process = self._spare
        result = self._load(process)
        if not isinstance(result, Loaded):
            raise CommandError(f"Cannot load {self._name}. {result and result.problem}")
        self._first, self._queue_name = (process, result), result.queue
        return result.queue

    def start(self, stack: Stack, count: int, on_reload: Callable[[], None]) -> None:
        self._stack, self._on_reload = stack, on_reload
        first, loaded = self._first
        self._admit(first, loaded)
        self._spare = self._new_process()
        for process in [first, *[None] * (count - 1)]:
            threading.Thread(target=self._serve, args=[process], daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        with self._owning:
            self._is_stopped = True
            for process in self._processes:
                process.stop()
            self._processes.clear()

    def _serve(self, process: HandlerProcess | None) -> None:
        version = 0
        with suppress(_Stopped):
            while True:
                if not process:
                    process, version = self._replacement()
                while records := self._receive(process, version):
                    Invocation(self._stack, process, records, self._listings.setdefault).run()
                self._end(process)
                process = None

    def _watch(self) -> None:
        while not self._is_stopped:
            time.sleep(_WATCH_SECONDS)
            with self._stack.changed:
                self._notice_saves()
                self._stack.scheduler.send_what_is_due()
                # Also for a process that has died while idle.
                self._stack.changed.notify_all()

    def _notice_saves(self) -> None:
        for folder, before in list(self._listings.items()):
            if (listing := list_sources(folder)) != before:
                self._listings[folder] = listing
                self._version += 1

    def _receive(self, process: HandlerProcess, version: int) -> list[Any]:
        """The next batch, or none once the process is dead or its code is old."""
        stack = self._stack
        with stack.changed:
            while version == self._version and process.is_alive:
                wait = stack.queue.next_available_at() - time.time()
                if wait > 0 or stack.is_paused:
                    stack.changed.wait(min(wait, 1) if wait > 0 else None)
                    continue
                # Under the lock, so that a message which was sent after a save runs the new code.
                self._notice_saves()
                if version == self._version and (records := stack.queue.receive(stack.batch_size)):
                    stack.waiting_ids -= {record["messageId"] for record in records}
                    return list(map(dict, records))
        return []

    def _replacement(self) -> tuple[HandlerProcess, int]:
        """A process with the latest code. If that cannot be loaded, it waits for another save."""
        with self._loading:
            while True:
                with self._stack.changed:
                    self._stack.changed.wait_for(lambda: self._version != self._broken_version)
                    self._notice_saves()
                    process, version = self._spare, self._version
                result = self._load(process, version)
                self._spare = self._new_process()
                if isinstance(result, Loaded) and result.queue != self._queue_name:
                    result = NotLoaded("Its queue has another name now. Start the command again.")
                with self._stack.changed:
                    self._notice_saves()
                if version == self._version and isinstance(result, Loaded):
                    self._admit(process, result)
                    if version != self._loaded_version:
                        self._note_reload(version)
                    return process, version
                if version == self._version and isinstance(result, NotLoaded):
                    self._broken_version = version
                    text = f"Cannot load {self._name}, so messages wait until you save."
                    show(f"{text} {result.problem}", "bad")
                self._end(process)

    def _load(self, process: HandlerProcess, version: int = 0) -> Loaded | NotLoaded | None:
        """None if the code was saved again meanwhile."""
        for report in process.ask(Load(self._target)):
            match report:
                case Watch(folder, listing):
                    self._listings.setdefault(folder, listing)
                case Loaded() | NotLoaded():
                    return report
            if version != self._version:
                return None
        return NotLoaded(f"Its process {process.ending}.")

    def _note_reload(self, version: int) -> None:
        self._loaded_version = version
        show(f"Reloaded {self._name}")
        self._on_reload()
        with self._stack.changed:
            self._stack.reloaded_at = time.time()
            self._stack.wake()

    def _admit(self, process: HandlerProcess, loaded: Loaded) -> None:
        self._stack.own_keys.add(key_of(process.id))
        # Unless in bulk, one at a time, so that a save takes effect for the very next message.
        self._stack.batch_size = loaded.batch_size

    def _new_process(self) -> HandlerProcess:
        with self._owning:
            if self._is_stopped:
                raise _Stopped
            self._processes.add(process := HandlerProcess(self._environment))
        return process

    def _end(self, process: HandlerProcess) -> None:
        with self._owning:
            if process in self._processes:
                self._processes.remove(process)
                process.kill()


class _Stopped(Exception):
    """Ends a thread of a pool that has been stopped."""
