"""The user's code: it does what each message's body says, under either library."""

import asyncio
import os
import threading
import time
from pathlib import Path

from dev.drill import journal
from dev.drill.scenarios import OUTAGE_SECONDS, TIMEOUT_SECONDS, Job

_HANG_SECONDS = 10 * TIMEOUT_SECONDS
_finishing = threading.Lock()


def do(job: Job) -> None:
    _start(job)
    time.sleep(_HANG_SECONDS if job.fault == "hang" else job.seconds)
    _finish(job)


async def do_async(job: Job) -> None:
    _start(job)
    await asyncio.sleep(_HANG_SECONDS if job.fault == "hang" else job.seconds)
    _finish(job)


def _start(job: Job) -> None:
    journal.append(_journal(), "started", job.number)
    if job.fault == "poison":
        raise ValueError("This message always fails.")
    if job.fault == "outage" and time.time() < journal.read(_journal())[0].at + OUTAGE_SECONDS:
        raise ConnectionError("The service is down.")
    if job.fault == "crash":
        # A death between a neighbour's work and its record runs that work again, under any
        # library. So hold running neighbours mid-work, and let finished ones be recorded.
        with _finishing:
            time.sleep(1.5)
            os._exit(1)


def _finish(job: Job) -> None:
    with _finishing:
        journal.append(_journal(), "finished", job.number)


def _journal() -> Path:
    return Path(os.environ["DRILL_JOURNAL"])
