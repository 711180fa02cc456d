import pytest

from dev.bench.page import filled

PAGE = "Before\n<!-- bench: a -->\nold\n<!-- /bench -->\n<!-- bench: b -->\nkept\n<!-- /bench -->\n"


def test_only_the_named_place_is_rewritten():
    assert filled(PAGE, {"a": "new"}) == PAGE.replace("old", "\nnew\n")


def test_a_figure_without_a_place_is_not_dropped_silently():
    with pytest.raises(ValueError, match="no place for 'c'"):
        filled(PAGE, {"c": "new"})
