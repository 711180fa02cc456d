"""The user's code: it does what each message's body says, under either library."""

import asyncio
import os
import threading
import time
from pathlib import Path

from dev.drill import journal
from dev.drill.scenarios import OUTAGE_SECONDS, TIMEOUT_SECONDS, Job

_HANG_SECONDS = 10 * TIMEOUT_SECONDS
# A death between a message's work and its record runs that work again, under any library. So no
# work finishes this shortly before one: every death finds its victims mid-work or recorded.
_RECORDING_SECONDS = 1.0
_finishing = threading.Lock()


def do(job: Job) -> None:
    _start(job)
    time.sleep(_HANG_SECONDS if job.fault == "hang" else job.seconds)
    if not _finish(job):
        time.sleep(_HANG_SECONDS)


async def do_async(job: Job) -> None:
    _start(job)
    await asyncio.sleep(_HANG_SECONDS if job.fault == "hang" else job.seconds)
    if not _finish(job):
        await asyncio.sleep(_HANG_SECONDS)


def _start(job: Job) -> None:
    journal.append(_journal(), "started", job.number)
    if job.fault == "poison":
        raise ValueError("This message always fails.")
    if job.fault == "outage" and time.time() < journal.read(_journal())[0].at + OUTAGE_SECONDS:
        raise ConnectionError("The service is down.")
    if job.fault == "crash":
        with _finishing:
            time.sleep(_RECORDING_SECONDS)
            os._exit(1)


def _finish(job: Job) -> bool:
    """False if Lambda's timeout is too near, and the work must run on into it."""
    with _finishing:
        if time.time() > float(os.environ["DRILL_DEADLINE"]) - _RECORDING_SECONDS:
            return False
        journal.append(_journal(), "finished", job.number)
        return True


def _journal() -> Path:
    return Path(os.environ["DRILL_JOURNAL"])
