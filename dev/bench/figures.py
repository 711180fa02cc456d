"""Reduces the measurements to the figures that are published."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

from dev.bench.cases import Measurements, Sides
from dev.bench.report import Report


class Figure(NamedTuple):
    title: str
    unit: str
    snowfence: float
    powertools: float
    ratio: float
    """The median of the rounds' own ratios, in which a drift in the machine's speed cancels."""
    middle_half: tuple[float, float]
    """Their quartiles, which show how noisy the run was."""
    target: float | None

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio > self.target


def headline(run: Measurements) -> list[Figure]:
    return [
        _cold("Cold CPU, no settings", run.cold, 0.75),
        _cold("Cold CPU, idempotent", run.cold_idempotent, 1.0),
        _wall("100 idempotent messages of 20 ms", run.one_at_a_time, 1.03),
        _wall("The same at concurrency=10", run.threaded, 1 / 7),
    ]


def as_deployed(run: Measurements) -> list[Figure]:
    return [
        _cold("Cold CPU as deployed, no settings", run.deployed),
        _cold("Cold CPU as deployed, idempotent", run.deployed_idempotent),
    ]


def overhead(run: Measurements) -> list[Figure]:
    def each(report: Report) -> float:
        return report.seconds / len(report.done) * 1e6

    def cpu_each(report: Report) -> float:
        return report.cpu_seconds / len(report.done) * 1e6

    return [
        *(
            _figure(f"Batch of {size:,}, no settings", "µs", sides, each)
            for size, sides in run.by_batch_size.items()
        ),
        _figure("Batch of 100, idempotent (CPU)", "µs", run.one_at_a_time, cpu_each),
    ]


def memory(run: Measurements) -> list[Figure]:
    cases = {
        "First batch of 10, no settings": run.deployed,
        "First batch of 10, idempotent": run.deployed_idempotent,
        "Batches of 100, idempotent, concurrency=10": run.threaded,
        "Batches of 10,000, no settings": run.by_batch_size[10_000],
    }
    return [
        _figure(title, "MiB", sides, lambda report: report.peak_bytes / 2**20)
        for title, sides in cases.items()
    ]


def _cold(title: str, sides: Sides, target: float | None = None) -> Figure:
    return _figure(title, "ms", sides, lambda report: report.process_cpu_seconds * 1000, target)


def _wall(title: str, sides: Sides, target: float) -> Figure:
    return _figure(title, "ms", sides, lambda report: report.seconds * 1000, target)


def _figure(
    title: str,
    unit: str,
    sides: Sides,
    value: Callable[[Report], float],
    target: float | None = None,
) -> Figure:
    ours, theirs = ([value(report) for report in side] for side in sides)
    low, ratio, high = statistics.quantiles(a / b for a, b in zip(ours, theirs, strict=True))
    medians = statistics.median(ours), statistics.median(theirs)
    return Figure(title, unit, *medians, ratio, (low, high), target)
