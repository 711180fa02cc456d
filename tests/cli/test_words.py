import pytest

from snowfence.cli._words import duration


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(-3, "0 s"), (59.9, "59 s"), (72, "1 min 12 s"), (3605, "1 h"), (90061, "1 d 1 h")],
)
def test_a_duration_has_its_two_largest_units(seconds, words):
    assert duration(seconds) == words
