"""What the drill sends, and the settings that it runs under."""

import math
from dataclasses import dataclass
from typing import Literal

# The module's default attempts and batch size, with the times cut so that a run takes a minute.
MAX_ATTEMPTS = 5
BATCH_SIZE = 10
TIMEOUT_SECONDS = 6
VISIBILITY_SECONDS = 9
RETRY_WINDOW_SECONDS = 12
OUTAGE_SECONDS = 10
CONCURRENCY = 4
# As modules/queue/timing.tf derives it.
BACKSTOP_RECEIVES = MAX_ATTEMPTS * BATCH_SIZE + math.ceil(RETRY_WINDOW_SECONDS / VISIBILITY_SECONDS)

Fault = Literal["poison", "hang", "crash", "outage"]
Style = Literal["plain", "threads", "tasks"]


@dataclass(frozen=True)
class Job:
    """One message's body."""

    number: int
    key: str
    fault: Fault | None = None
    seconds: float = 0.05
    group: str | None = None

    @property
    def healthy(self) -> bool:
        return self.fault in (None, "outage")


@dataclass(frozen=True)
class Scenario:
    title: str
    jobs: tuple[Job, ...]
    style: Style = "plain"

    @property
    def name(self) -> str:
        return self.title if self.style == "plain" else f"{self.title}, {self.style}"

    @property
    def fifo(self) -> bool:
        return self.jobs[0].group is not None


def _one_bad(fault: Fault, groups: int = 0) -> tuple[Job, ...]:
    """In the middle, so that work has finished before it and more waits behind it."""
    return tuple(
        Job(
            number,
            key=f"key-{number}",
            fault=fault if number == 4 else None,
            group=f"group-{number % groups}" if groups else None,
        )
        for number in range(BATCH_SIZE)
    )


# The longest first, since they start in this order.
_JOBS = {
    "hang": _one_bad("hang"),
    "crash": _one_bad("crash"),
    "FIFO crash": _one_bad("crash", groups=2),
    "very slow batch": tuple(Job(n, f"key-{n}", seconds=3.2) for n in range(BATCH_SIZE)),
    "slow batch": tuple(Job(n, f"key-{n}", seconds=2.1) for n in range(BATCH_SIZE)),
    "poison": _one_bad("poison"),
    "FIFO poison": _one_bad("poison", groups=2),
    "outage": tuple(Job(n, f"key-{n}", "outage") for n in range(BATCH_SIZE)),
    # Two batches run at once. Keys repeat within each, and both start with the same one.
    "duplicate keys": tuple(Job(n, f"key-{n // 2 % 5}", seconds=0.3) for n in range(20)),
}
_STYLES: tuple[Style, ...] = ("plain", "threads")

SCENARIOS = (
    Scenario("hang", _JOBS["hang"], "tasks"),
    *(Scenario(title, jobs, style) for title, jobs in _JOBS.items() for style in _STYLES),
)
