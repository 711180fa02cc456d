"""A process that runs the handler, as one of Lambda's does. It prints what becomes of messages."""

import faulthandler
import importlib
import inspect
import logging
import os
import pkgutil
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from multiprocessing.connection import Connection
from typing import Any

from snowfence import _engine
from snowfence._decide.notes import Concluded, Settled
from snowfence._decide.outcomes import DeadLetter, Deferred, Done, Held, Outcome
from snowfence._edge import dev_url
from snowfence._edge.backend import Backend
from snowfence._edge.clients import client_factory
from snowfence._edge.dynamodb import DynamoDbStore
from snowfence._edge.memory import Memory
from snowfence._edge.process import RealProcess
from snowfence._jobs.worker import Worker
from snowfence._read.describe import Error
from snowfence._read.parameters import load_pydantic
from snowfence._settings import Settings
from snowfence._wiring import HANDLERS
from snowfence.cli.dev._lines import name_of, show, show_outcome, spoken
from snowfence.cli.dev._reports import Ended, Invoke, Loaded, Named, NotLoaded, Responded, Watch
from snowfence.cli.dev._sources import watch_imports
from snowfence.cli.messages._loading import (
    PlainText,
    batch_size_of,
    explain_import,
    failed_ids,
    load_handler,
)
from snowfence.testing._events import Context

Tell = Callable[[object], None]

_PLAIN_QUEUE = "dev"
_CONNECTIONS = 32


class _Output(PlainText):
    def write(self, text: str) -> int:
        # On Lambda, CloudWatch would take this line for metrics.
        return len(text) if text.startswith('{"_aws":') else super().write(text)

    def isatty(self) -> bool:
        """As on Lambda. Colours would be spelt out."""
        return False


class _Warnings(logging.Handler):
    """Prints those of snowfence's log lines that are not about a message's outcome."""

    def emit(self, record: logging.LogRecord) -> None:
        fields = getattr(record, "snowfence", {})
        if "receive_count" not in fields and record.msg != "process_retired":
            error = Error(fields.get("error_type"), fields.get("error"))
            show(record.getMessage() + (f": {spoken(error)}" if any(error) else ""), "waiting")


class _ReplaceableProcess(RealProcess):
    """Like one of Lambda's, it may exit when it is no longer fit to run a message."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        interrupted = RealProcess._interrupted
        self.invocation = self.invocation._replace(can_exit=True, interrupted=interrupted)


class _Invocation:
    def __init__(self, request: Invoke, tell: Tell) -> None:
        self._request = request
        self._tell = tell
        self._labels = {record["messageId"]: _label(record) for record in request.records}
        self._unseen = {record["messageId"]: record for record in request.records}
        """The messages that the engine has said nothing of."""
        self._first_outcomes: dict[str, Outcome] = {}
        """As they were when each run ended, with their tracebacks."""
        self._started_at = time.monotonic()

    def run(self, handler: Callable[[Any, Any], Any], last_words: int) -> None:
        request = self._request
        for message_id, label in self._labels.items():
            self._tell(Named(message_id, label))
        backend = _backend(request.settings, request.wakes)
        context = Context(request.timeout_seconds)
        context.snowfence_backend = backend._replace(
            process=_ReplaceableProcess(context),
            observers=(self._observe,),
            reloaded_at=request.reloaded_at,
        )
        self._started_at = time.monotonic()
        # Lambda's own timeout. It prints where the code stood, and needs no interpreter lock.
        faulthandler.dump_traceback_later(request.timeout_seconds, exit=True, file=last_words)
        try:
            response = handler({"Records": request.records}, context)
            staying, details = failed_ids(response), None
        except Exception:
            staying, details = list(self._labels), traceback.format_exc()
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        for record in self._unseen.values():
            self._end_unseen(record, details, has_failed=record["messageId"] in staying)
        self._tell(Responded(staying))

    def _end_unseen(
        self, record: Mapping[str, Any], details: str | None, *, has_failed: bool
    ) -> None:
        """For a handler without snowfence, or one that failed before the engine began."""
        label, receives = (
            self._labels[record["messageId"]],
            int(record["attributes"]["ApproximateReceiveCount"]),
        )
        if not has_failed:
            show_outcome(label, Done(), time.monotonic() - self._started_at, None)
        elif receives < self._request.settings.max_attempts:
            show(f"{label} failed attempt {receives}, and runs again", "bad", details)
        else:
            show(f"{label} waits until you save, or for the visibility timeout", "waiting", details)
            self._tell(Ended(record["messageId"], waits_for_a_change=True))

    def _observe(self, note: object) -> None:
        match note:
            case Concluded(delivery, Done()):
                self._end(note)
            case Concluded(delivery, outcome):
                self._first_outcomes[delivery.id] = outcome
            case Settled():
                self._end(note)

    def _end(self, note: Concluded | Settled) -> None:
        message_id, outcome = note.delivery.id, note.outcome
        self._unseen.pop(message_id, None)
        label = self._labels[message_id] + (f" of {note.tenant}" if note.tenant else "")
        seconds = time.monotonic() - self._started_at
        sys.stdout.flush()
        first = self._first_outcomes.get(message_id, outcome)
        show_outcome(label, outcome, seconds, _traceback_of(first))
        waits = isinstance(outcome, Held) or (
            isinstance(outcome, Deferred) and not outcome.is_in_line
        )
        is_unlisted = isinstance(outcome, Held) and isinstance(first, DeadLetter)
        is_unlisted &= not note.delivery.fifo
        self._tell(Ended(message_id, isinstance(outcome, Done), waits, is_unlisted))


def _traceback_of(outcome: Outcome) -> str | None:
    if isinstance(outcome, Done):
        return None
    error = outcome.failure.error if isinstance(outcome, Held) else outcome.error
    return error.traceback if error else None


def _label(record: Mapping[str, Any]) -> str:
    return f"{name_of(record['body'])} {record['messageId'][:8]}"


@cache
def _clients() -> Callable[[str], Any]:
    return client_factory(_CONNECTIONS)


@lru_cache(maxsize=1)
def _backend(settings: Settings, wakes: int) -> Backend:
    """A new one after each wake, since what a process remembers would hide an operator's wish."""
    store = DynamoDbStore(_clients()("dynamodb"), str(settings.ledger_table))
    store.shares_calls = False
    return Backend(settings, Memory(), partial(_clients(), "sqs"), store)


def _load(target: Mapping[str, str], tell: Tell) -> Callable[[Any, Any], Any] | None:
    folders = [os.getcwd(), target["directory"]]  # noqa: PTH109
    watch_imports(folders, lambda folder, listing: tell(Watch(folder, listing)))
    try:
        handler, decorated = load_handler(target)
    except Exception as error:
        tell(NotLoaded(explain_import(error, target)))
        return None
    worker = inspect.unwrap(handler, stop=HANDLERS.__contains__)
    workers = [known for known in HANDLERS if isinstance(known, Worker)]
    if worker not in HANDLERS and len(workers) == len(HANDLERS) == 1:
        worker = workers[0]  # Behind a wrapper that does not say what it wraps.
    queue = _PLAIN_QUEUE
    if isinstance(worker, Worker):
        queue = worker._address.name + (".fifo" if worker._address.says_fifo else "")
    tell(Loaded(queue, batch_size_of(decorated)))
    return handler


def _warm_up() -> None:
    """Does, before there is code to load, what the first message would otherwise wait for."""
    for module in pkgutil.walk_packages(_engine.__path__, f"{_engine.__name__}."):
        importlib.import_module(module.name)
    for service in ("dynamodb", "sqs"):
        _clients()(service)
    load_pydantic()


def _main(pipe: int, last_words: int) -> None:
    sys.stdout = sys.stderr = _Output(
        sys.stdout.buffer, sys.stdout.encoding, "backslashreplace", line_buffering=True
    )
    faulthandler.enable(last_words)
    logging.getLogger("snowfence").handlers = [_Warnings()]
    dev_url.LOGGER.setLevel(logging.ERROR)
    connection, telling = Connection(pipe), threading.Lock()
    # Or a program that a job starts would keep the pipe open after this process has died.
    os.set_inheritable(pipe, False)

    def tell(report: object) -> None:
        with telling:
            connection.send(report)

    _warm_up()
    with suppress(EOFError, ConnectionError):
        if handler := _load(connection.recv().target, tell):
            while True:
                _Invocation(connection.recv(), tell).run(handler, last_words)
    # Threads that the handler has left would keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
