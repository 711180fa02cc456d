"""The module's defaults in partial outages. docs/internals/simulations.md has the figures."""

import pytest

from dev.outages import everyday
from dev.outages.scenarios import DAY, HOUR


def test_a_quiet_queue_outlasts_a_night():
    figures = everyday.quiet_queue()
    assert (figures.dead_lettered, figures.minutes <= 90, figures.most_runs <= 20) == (0, 1, 1)


@pytest.mark.parametrize("share", [0.7, 0.9])
def test_most_calls_fail(share):
    figures = everyday.most_calls_fail(share)
    assert (figures.dead_lettered, figures.minutes <= 30) == (0, True)


@pytest.mark.parametrize(
    ("seconds", "orders", "options", "most"),
    [(6 * HOUR, 72, {}, 15), (DAY, 12, {}, 25), (DAY, 12, {"wait_on": ConnectionError}, 25)],
)
def test_some_messages_fail_beside_others_that_succeed(seconds, orders, options, most):
    figures = everyday.beside_successes(seconds, orders, **options)
    assert (figures.dead_lettered, figures.mean_runs <= most) == (0, True)


def test_a_dependency_that_comes_back_with_little_capacity_is_not_starved():
    figures = everyday.little_capacity(messages=500)
    assert (figures.dead_lettered, figures.minutes <= 40) == (0, True)


def test_slow_failures_leave_the_process_to_healthy_messages():
    assert everyday.behind_slow_failures().minutes <= 1


@pytest.mark.parametrize("messages", [1, 30])
@pytest.mark.parametrize("error", [RuntimeError, ConnectionError])
def test_a_dead_connection_is_left_behind(error, messages):
    figures = everyday.dead_connection(error, messages)
    assert (figures.dead_lettered, figures.minutes <= 20) == (0, True)


def test_one_poison_message_a_day_is_no_outage():
    figures = everyday.poison(5, DAY)
    assert (figures.dead_lettered, figures.minutes <= 25) == (5, True)


def test_bad_messages_that_pass_for_an_outage_do_not_run_hundreds_of_times():
    assert everyday.poison(5, 0).most_runs <= 60
    assert everyday.too_long().most_runs <= 20
