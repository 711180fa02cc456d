"""The policy's verdicts on a `Wait`: when it is trouble, and when it is too long."""

import pytest

from snowfence._decide.facts import BatchEnd, Facts, Ran
from snowfence._decide.items.history import History
from snowfence._decide.outcomes import DeadLetter, Fault
from snowfence._decide.pacing import Life
from snowfence._decide.policy import after_batch, after_run
from snowfence._read.describe import Error
from snowfence._read.event import Delivery
from snowfence._settings import Settings

NOW, DAY = 1_000_000, 86_400
SETTINGS = Settings(
    ledger_table="ledger", retention_seconds=7 * DAY, max_receives=1000, hold_seconds=3 * DAY
)


def outcome_of(
    seconds, *, history=None, age=DAY, receives=5, fifo=False, delay=0, step=False, **fault
):
    """Of a message that has been in trouble since it was sent, and now raises `Wait`."""
    settings = fault.pop("settings", SETTINGS)
    life = Life(settings, age, receives, fifo, delay=delay)
    facts = Facts(Delivery("1", {}, "arn", receives, "group", fifo=fifo), settings, NOW, life)
    before = History(held_since=NOW - age, **history or {})
    wait = Fault("wait", Error("Wait", "Not yet."), seconds, **fault)
    after, outcome, *_ = after_run(before, wait, Ran(NOW, finished_a_step=step), facts)
    return after_batch(after, outcome, BatchEnd(30), facts).outcome


@pytest.mark.parametrize(
    ("seconds", "case", "needs_attention"),
    [
        (DAY, {}, False),
        (DAY, {"history": {"expected_until": NOW + 1}}, False),
        (DAY, {"history": {"expected_until": NOW}}, True),
        (DAY, {"history": {"expected_until": NOW}, "age": 899}, False),
        (DAY, {"history": {"expected_until": NOW}, "step": True}, False),
        (DAY, {"unavailable": True}, True),
        (None, {}, True),
        (None, {"history": {"expected_until": NOW + DAY}}, True),
        (None, {"age": 899}, False),
    ],
)
def test_only_the_first_time_that_the_code_names_is_no_trouble(seconds, case, needs_attention):
    assert outcome_of(seconds, **case).needs_attention == needs_attention


@pytest.mark.parametrize(
    ("seconds", "case", "delay_seconds"),
    [
        (DAY, {"age": 0, "receives": 1}, 450),
        (DAY, {"age": 450, "receives": 2}, 450),
        (DAY, {"age": 900, "receives": 3}, DAY),
        (900, {"age": 0, "receives": 1}, 900),
        (DAY, {"age": 0, "receives": 1, "settings": SETTINGS._replace(max_receives=6)}, DAY),
        (DAY, {"fifo": True}, 900),
        (1000, {"fifo": True}, 500),
        (3 * DAY, {}, 2 * DAY),
        (3 * DAY, {"age": 900, "delay": 900}, 3 * DAY),
        (3 * DAY, {"age": DAY, "delay": DAY}, 2 * DAY + 900),
    ],
)
def test_when_a_long_wait_is_next_delivered(seconds, case, delay_seconds):
    assert outcome_of(seconds, **case).delay_seconds == delay_seconds


@pytest.mark.parametrize(
    ("case", "is_dead_lettered"),
    [
        ({}, True),
        ({"fifo": True}, True),
        ({"unavailable": True}, False),
        ({"throttled": True}, False),
        ({"settings": SETTINGS._replace(hold_seconds=0)}, False),
    ],
)
def test_a_wait_for_longer_than_the_hold_limit_is_dead_lettered_at_once(case, is_dead_lettered):
    outcome = outcome_of(3 * DAY + 1, **case)
    assert isinstance(outcome, DeadLetter) == is_dead_lettered
    if is_dead_lettered:
        assert (outcome.reason, outcome.error.type) == ("rejected", "WaitTooLong")
        assert "run_after" in outcome.error.text and "Not yet." in outcome.error.text
