"""Measures each case, with the sides taking turns so that a busy moment falls on both."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from dev.bench.deployment import Deployment, Function
from dev.bench.report import Report

COLD_ROUNDS = 31
WARM_ROUNDS = 7
ROUNDS_BY_BATCH_SIZE = {10: 301, 1_000: 21, 10_000: 7}


class Sides(NamedTuple):
    """A report for each round."""

    snowfence: Sequence[Report]
    powertools: Sequence[Report]


class Measurements(NamedTuple):
    load_at_start: float
    cold: Sides
    cold_idempotent: Sides
    deployed: Sides
    deployed_idempotent: Sides
    one_at_a_time: Sides
    threaded: Sides
    by_batch_size: dict[int, Sides]


def measure(deployment: Deployment, say: Callable[[str], None]) -> Measurements:
    load_at_start = os.getloadavg()[0]
    for function in (*_pair(False), *_pair(True), Function("snowfence", True, concurrency=10)):
        deployment.compile(function)
    say("Cold starts")
    cold, cold_idempotent, deployed, deployed_idempotent = _cold(deployment)
    say("100 idempotent messages of 20 ms")
    functions = [*_pair(True), Function("snowfence", True, concurrency=10)]
    ours, theirs, threaded = _warm(deployment, functions, 100, 0.020, WARM_ROUNDS)
    say("Overhead by batch size")
    by_batch_size = {
        size: Sides(*_warm(deployment, _pair(False), size, 0, rounds))
        for size, rounds in ROUNDS_BY_BATCH_SIZE.items()
    }
    return Measurements(
        load_at_start=load_at_start,
        cold=cold,
        cold_idempotent=cold_idempotent,
        deployed=deployed,
        deployed_idempotent=deployed_idempotent,
        one_at_a_time=Sides(ours, theirs),
        threaded=Sides(threaded, theirs),
        by_batch_size=by_batch_size,
    )


def _pair(idempotent: bool) -> list[Function]:
    return [Function("snowfence", idempotent), Function("powertools", idempotent)]


def _cold(deployment: Deployment) -> list[Sides]:
    def first_batch(function: Function, bytecode: bool) -> Report:
        with deployment.start(function, bytecode=bytecode) as invoke:
            return invoke(10, 0)

    # All in one rotation: a machine's speed drifts, and readers compare these rows with each other.
    starts = [
        functools.partial(first_batch, function, bytecode)
        for bytecode in (True, False)
        for function in (*_pair(False), *_pair(True))
    ]
    reports = _in_turns(starts, COLD_ROUNDS)
    return [Sides(*pair) for pair in zip(reports[::2], reports[1::2], strict=True)]


def _warm(
    deployment: Deployment, functions: Sequence[Function], count: int, seconds: float, rounds: int
) -> list[list[Report]]:
    with ExitStack() as stack:
        invokes = [stack.enter_context(deployment.start(function)) for function in functions]
        for invoke in invokes:
            invoke(10, seconds)  # Makes clients, threads and connections.
        return _in_turns([functools.partial(each, count, seconds) for each in invokes], rounds)


def _in_turns(sides: Sequence[Callable[[], Report]], rounds: int) -> list[list[Report]]:
    reports: list[list[Report]] = [[] for _ in sides]
    for round_number in range(rounds):
        # A different side goes first each round.
        for turn in range(len(sides)):
            side = (round_number + turn) % len(sides)
            reports[side].append(sides[side]())
    return reports
