"""Turns a payload's text into a type that pydantic validates."""

from collections.abc import Callable
from typing import Annotated, Any, get_origin

from snowfence._errors import ConfigurationError, InvalidMessage, SnowfenceError, ValidatorError
from snowfence._read.parsing import Payload, long_integers, refuse_infinite, trimmed
from snowfence._read.schemas import declared_names, needs_exact_numbers, top_level_fields
from snowfence._read.validation import describe_validation, is_validation_error
from snowfence._read.wrappers import refuse_wrapper


class TypedParser:
    def __init__(self, body: Any) -> None:
        self._name = getattr(body, "__name__", str(body))
        try:
            import pydantic
        except ImportError:
            raise ConfigurationError(
                f"body={self._name} needs pydantic. Run `pip install pydantic`, and add it to the "
                "function's dependencies."
            ) from None
        try:
            self._adapter = pydantic.TypeAdapter(body)
            # A name that is still undefined would otherwise fail later, on every message.
            self._adapter.rebuild()
        except Exception as error:
            problem = f"pydantic cannot validate body={self._name}: {error}"
            raise ConfigurationError(problem) from error
        self._declared = declared_names(self._adapter.core_schema)
        self._fields = top_level_fields(self._adapter.core_schema)
        self._may_decode_text = get_origin(body) is Annotated
        self.exact = needs_exact_numbers(self._declared)
        self._decimals = None
        if self.exact:
            from snowfence._read.decimals import Decimals

            self._decimals = Decimals(
                self._adapter.core_schema, has_json_fields="json" in self._declared
            )

    def __call__(self, payload: Payload) -> Any:
        text = trimmed(payload.text)
        try:
            document = payload.parse(exact=self.exact)
        except InvalidMessage as not_json:
            if not self._may_decode_text:
                raise
            return self._validated(self._adapter.validate_python, text, f"{not_json} ")
        refuse_wrapper(document.value, self._fields)
        if "float" in self._declared:
            refuse_infinite(long_integers(text))
        if self._decimals is None:
            refuse_infinite(document.floats)
            # From text, not from the parsed value: strict models take dates and UUIDs only so.
            return self._validated(self._adapter.validate_json, text)
        rewritten, unquoted = self._decimals.quote(document)
        refuse_infinite(unquoted)
        if rewritten:
            # Quoting has changed it.
            payload.document = None
        del document
        value = self._validated(self._adapter.validate_json, rewritten or text)
        self._decimals.refuse_rounded(value, unquoted)
        return value

    def _validated(
        self, validate: Callable[[Any], Any], text: str | bytes, not_json: str = ""
    ) -> Any:
        try:
            return validate(text)
        except SnowfenceError:
            raise
        except Exception as error:
            problem = f"A validator of {self._name} raised {type(error).__name__}."
            if is_validation_error(error):
                problem = describe_validation(error, self._declared)
            elif not (not_json and _is_corrupt_data(error)):
                raise ValidatorError(problem) from error
        raise InvalidMessage(not_json.replace("to be JSON", "to be JSON or to decode") + problem)


def _is_corrupt_data(error: Exception) -> bool:
    """What the standard library's decompressors raise, and code that expected parsed JSON."""
    from_codec = type(error).__module__ in ("gzip", "zlib", "_lzma")
    return from_codec or isinstance(error, EOFError | TypeError | AttributeError)
