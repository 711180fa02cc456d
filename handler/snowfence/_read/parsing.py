"""JSON parsing whose errors never quote the text."""

import json
from typing import Any, NoReturn

from snowfence._errors import InvalidMessage

BYTE_ORDER_MARK = "\ufeff"


def trimmed(text: str) -> str:
    return text.strip().removeprefix(BYTE_ORDER_MARK).strip()


def parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(trimmed(text))
    except json.JSONDecodeError as error:
        problem = f"it is invalid at line {error.lineno}, column {error.colno} ({error.msg})"
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError:
        problem = "it holds NaN, Infinity or a number with thousands of digits"
    raise InvalidMessage(f"Expected the body to be JSON, but {problem}.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_DECODER = json.JSONDecoder(parse_constant=_refuse)
