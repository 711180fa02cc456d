"""Tells whether two messages with one key have the same payload.

Fingerprints are stored: a change to one would turn a duplicate into a conflict.
"""

import hashlib
import json
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal

from snowfence._read.parsing import Payload, trimmed


def canonical(payload: Payload) -> str:
    """The same text for payloads that are the same as JSON."""
    document = payload.document
    with suppress(ArithmeticError, RecursionError, ValueError):
        if document and not document.floats:
            return _sorted_json(document.value)
        return _sorted_json(_BY_VALUE.decode(trimmed(payload.text)))
    return payload.text


def fingerprint(key: str, content: str) -> str:
    """The hash of a `canonical` payload. The key salts it."""
    return hashlib.sha256(f"{key}\n{content}".encode(errors="surrogatepass")).hexdigest()[:32]


def _by_value(text: str) -> object:
    # Decimal is slow, and all that it does to a plainly written number is to drop the last zeros.
    if len(text) < 40 and "e" not in text and "E" not in text and "0.000000" not in text:
        text = text.rstrip("0")
        return int(text[:-1]) if text[-1] == "." else ("\0", text)
    number = Decimal(text).normalize(Context(prec=MAX_PREC))
    return int(number) if number.adjusted() < 40 and number == int(number) else ("\0", str(number))


_BY_VALUE = json.JSONDecoder(parse_float=_by_value)
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode
