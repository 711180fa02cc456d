"""An AWS endpoint that accepts every call after 5 ms, and counts them."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from typing import ClassVar, NamedTuple

LATENCY_SECONDS = 0.005
_START_SECONDS = 120
# Whole, so that it leaves in one packet.
_REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/x-amz-json-1.0\r\nContent-Length: 2\r\n\r\n{}"
)


class Stub(NamedTuple):
    endpoint: str
    take_calls: Callable[[], list[str]]
    """The operations called since it was last asked."""


@contextmanager
def running_stub() -> Iterator[Stub]:
    """In a process of its own, so that it takes no time from either side."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    process = processes.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()

    def take_calls() -> list[str]:
        ours.send(None)
        return list(ours.recv())

    try:
        if not ours.poll(_START_SECONDS):
            raise TimeoutError(f"The stub did not start in {_START_SECONDS} s.")
        yield Stub(f"http://127.0.0.1:{ours.recv()}", take_calls)
    finally:
        process.kill()
        process.join()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    calls: ClassVar[list[str]] = []

    def parse_request(self) -> bool:
        self._answer_at = time.perf_counter() + LATENCY_SECONDS
        return super().parse_request()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.calls.append(self.headers["X-Amz-Target"].partition(".")[2])
        time.sleep(max(0, self._answer_at - time.perf_counter()))
        self.wfile.write(_REPLY)


class _Server(ThreadingHTTPServer):
    # With the default of 5, ten threads that connect at once would wait a second for a retry.
    request_queue_size = 128


def _serve(parent: Connection) -> None:
    server = _Server(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    parent.send(server.server_port)
    with suppress(EOFError):
        while True:
            parent.recv()
            parent.send(_Handler.calls)
            _Handler.calls.clear()
