"""Puts any exception into words that are short, printable and free of validated input."""

import re
import traceback

from snowfence._decide.outcomes import Error
from snowfence._errors import InvalidMessage
from snowfence._read.validation import describe_validation, is_validation_error

_LONGEST_TEXT = 1000
_LONGEST_TRACEBACK = 16_000
_MOST_CHAINED = 8
_MOST_FRAMES = 20
# The start of str(error), error.errors() or error.json(), pasted into another exception's text.
_QUOTED_VALIDATION = r"\d+ validation errors? for |(\[\s*)?\{\s*.type.: ?.[\w.-]+.,\s*.loc.:"


def describe(error: BaseException) -> Error:
    if isinstance(error, InvalidMessage):
        return Error(_name(error), _text(error))
    # Not traceback.format_exception: it would print each chained exception's text unfiltered.
    sections = [f"{_name(each)}: {_text(each)}\n{_frames(each)}" for each in _chain(error)]
    trace = _shortened("Caused by ".join(sections), _LONGEST_TRACEBACK)
    return Error(_name(error), _text(error), trace)


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    for each in chain:
        cause = each.__cause__ if each.__suppress_context__ else each.__context__
        members = each.exceptions[:_MOST_CHAINED] if isinstance(each, BaseExceptionGroup) else ()
        for linked in (*members, cause):
            new = not any(linked is seen for seen in chain)
            if linked is not None and new and len(chain) < _MOST_CHAINED:
                chain.append(linked)
    return chain


def _frames(error: BaseException) -> str:
    frames = list(traceback.walk_tb(error.__traceback__))[-_MOST_FRAMES:]
    # From line numbers alone: marking the columns would parse each line, for every failure.
    return "".join(traceback.StackSummary.extract(iter(frames)).format())


def _name(error: BaseException) -> str:
    return _shortened(type(error).__name__, 100)


def _text(error: BaseException) -> str:
    try:
        text = describe_validation(error) if is_validation_error(error) else str(error)
    except BaseException:
        return "(its text cannot be printed)"
    if quoted := re.search(_QUOTED_VALIDATION, text[: 2 * _LONGEST_TEXT]):
        original = error.__context__
        known = original is not None and is_validation_error(original)
        summary = _text(original) if original and known else "(validation details left out)"
        text = text[: quoted.start()] + summary
    return _shortened(text, _LONGEST_TEXT)


def printable(line: str) -> str:
    """Spells out escapes, line breaks and direction overrides, so that none takes effect."""
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _shortened(text: str, longest: int) -> str:
    escaped = printable_lines(text[: longest + 1])
    return escaped if len(escaped) <= longest else escaped[: longest - 3] + "..."
