"""Imports and calls the user's handler, in a process that `run` or `dev` has started."""

import importlib
import inspect
import io
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from snowfence._read.describe import printable_lines
from snowfence._run.calling import refuse_unfinished
from snowfence._run.user_code import Decorated
from snowfence._wiring import HANDLERS

_BULK_BATCH_SIZE = 500


class PlainText(io.TextIOWrapper):
    """An output stream that spells out control characters.

    Handlers print what messages hold, and that must not drive the terminal.
    """

    def write(self, text: str) -> int:
        super().write(printable_lines(text.expandtabs()))
        return len(text)


def load_handler(target: Mapping[str, Any]) -> tuple[Callable[..., Any], list[Decorated]]:
    """The handler and its decorator's options: of every decorator, if a wrapper hides which."""
    sys.path.insert(0, target["directory"])
    module = importlib.import_module(target["module"])
    if not hasattr(module, target["function"]):
        names = [name for name, value in vars(module).items() if _is_handler(value)]
        fix = f"Name one that it has: {', '.join(names)}." if names else "Name your handler."
        raise AttributeError(f"{target['module']} has no {target['function']}. {fix}")
    handler = getattr(module, target["function"])
    if not callable(handler):
        raise TypeError(f"{target['function']} is not a function")
    ours = inspect.unwrap(handler, stop=HANDLERS.__contains__)
    return handler, [HANDLERS[ours]] if ours in HANDLERS else list(HANDLERS.values())


def batch_size_of(decorated: Iterable[Decorated]) -> int:
    """One message at a time, unless the handler takes them in bulk."""
    return _BULK_BATCH_SIZE if {function.options.bulk for function in decorated} == {True} else 1


def failed_ids(response: object) -> list[str]:
    """The ids that a handler's response lists. Raises for a response whose work is not done."""
    refuse_unfinished(response)
    listed = response.get("batchItemFailures") if isinstance(response, Mapping) else None
    return [failure["itemIdentifier"] for failure in listed or ()]


def _is_handler(value: object) -> bool:
    return any(value is handler for handler in HANDLERS)


def explain_import(error: Exception, target: Mapping[str, Any]) -> str:
    if not isinstance(error, ModuleNotFoundError):
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(target["directory"])]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        fix = ". Pass --profile or --use-credentials." if _lacks_credentials(error) else ""
        return f"{type(error).__name__}: {error}{where}{fix}"
    if f"{target['module']}.".startswith(f"{error.name}."):
        return f"It is not in {target['directory']}. Give its folder too, as in src/app:handler."
    return f"It imports {error.name}. Install that in the same environment as this command."


def _lacks_credentials(error: Exception) -> bool:
    """Whether an error is about missing credentials.

    It goes by name, since importing botocore would slow every run.
    """
    return type(error).__name__ in ("NoCredentialsError", "ProfileNotFound")
