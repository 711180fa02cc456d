from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from pydantic import BaseModel

from snowfence._read.keys import find_key
from tests.handler.support import deliver, rejection


class Colour(Enum):
    RED = "red"


def runs(*keys):
    bodies = [{"order": {"id": key}} for key in keys]
    seen, letters = deliver(*bodies, body=dict, idempotency_key="order.id")
    assert letters == []
    return len(seen)


def test_a_number_and_its_text_are_one_key():
    assert runs(123, "123", 123.0) == 1


def test_zero_is_a_key():
    assert runs(0, "0") == 1


def test_different_keys_all_run():
    assert runs("a", "A", "0123", 123, ["a", "b"], ["a,b"], 2**64, 2**64 + 1, "\ud800") == 9


def test_a_key_is_found_in_a_model():
    class Order(BaseModel):
        id: UUID

    spellings = [{"id": str(UUID(int=10))}, {"id": UUID(int=10).hex.upper()}]
    assert len(deliver(*spellings, body=Order, idempotency_key="id")[0]) == 1


@pytest.mark.parametrize(
    ("key", "spelling"),
    [
        (Colour.RED, "red"),
        (Decimal("120.00"), "120"),
        (datetime.fromisoformat("2026-01-02T01:00+01:00"), "2026-01-02 00:00:00+00:00"),
        (1.5, "1.5"),
        (date(2026, 1, 2), "2026-01-02"),
        (b"\x01", "01"),
        (("a", 1), '["a", "1"]'),
    ],
)
def test_spellings_never_change_since_stored_items_depend_on_them(key, spelling):
    assert find_key(lambda message: key, None) == spelling


@pytest.mark.parametrize("order", [{}, {"id": None}, {"id": " "}, {"id": []}, {"id": [None]}, 7])
def test_a_missing_key_is_a_rejection_that_names_the_field(order):
    error = rejection({"order": order}, body=dict, idempotency_key="order.id")
    assert "'order.id'" in error
    assert "missing or empty" in error


@pytest.mark.parametrize("key", [True, object(), {"a": 1}, 20260101123456.0001])
def test_a_value_that_cannot_identify_work_is_a_rejection(key):
    assert "text, a number" in rejection("a", idempotency_key=lambda message: key)


def test_a_key_function_that_raises_is_a_rejection():
    error = rejection("secret", idempotency_key=lambda message: int(message.body))
    assert error == "The idempotency_key function raised ValueError."
