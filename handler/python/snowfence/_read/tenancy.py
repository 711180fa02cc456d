"""Finds a tenant's limits."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from snowfence._errors import RateFunctionError, SnowfenceError
from snowfence._options import MOST_RUNNING


class TenantLimits(NamedTuple):
    rate_per_second: float | None = None
    max_running: int | None = None


NO_LIMITS = TenantLimits()


class LimitSources(NamedTuple):
    """The options for a tenant's limits. Each is a number, a function of the tenant, or None."""

    tenant_rate_per_second: float | Callable[[str], Any] | None = None
    tenant_max_running: int | Callable[[str], Any] | None = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "LimitSources":
        return cls(*map(options.get, cls._fields))

    def find(self, tenant: str | None) -> TenantLimits:
        """A function that goes wrong fails the message, and never lifts the limit."""
        if not (tenant and any(self)):
            return NO_LIMITS
        rate = self._ask("tenant_rate_per_second", tenant, "a number above 0", _is_rate)
        expected = f"a whole number from 1 to {MOST_RUNNING}"
        most = self._ask("tenant_max_running", tenant, expected, _is_count)
        return TenantLimits(rate, int(most) if most else None)

    def _ask(
        self, option: str, tenant: str, expected: str, is_fit: Callable[[float], bool]
    ) -> float | None:
        source = getattr(self, option)
        try:
            given = source(tenant) if callable(source) else source
        except SnowfenceError:
            raise
        except Exception as error:
            problem = f"The {option} function raised {type(error).__name__}."
            raise RateFunctionError(problem) from error
        if given is None:
            return None
        # As a table or a variable gives it: perhaps as a Decimal, or as text.
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(given, bool) and is_fit(float(given)):
                return float(given)
        raise RateFunctionError(
            f"The {option} function must return {expected}, or None for no limit. To stop a "
            "tenant for a while, raise Wait(seconds=..., whole_tenant=True) in the handler."
        )


NO_SOURCES = LimitSources()


def _is_rate(number: float) -> bool:
    return 0 < number < math.inf


def _is_count(number: float) -> bool:
    return number.is_integer() and 1 <= number <= MOST_RUNNING
