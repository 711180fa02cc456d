"""A job's parameters, and how its arguments are read from JSON by their annotations."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NotRequired, get_origin, get_type_hints

from snowfence._errors import ConfigurationError, InvalidMessage
from snowfence._read.bodies import BodyParser, body_parser
from snowfence._read.jobs import InvalidArgument, MissingArgument, UnknownArgument
from snowfence._read.message import Message
from snowfence._read.parsing import Payload

_LONGEST_SHOWN_NAME = 60
_MOST_SHOWN_NAMES = 5


class Parameters:
    """Works out each fact about a function when it is first needed, since a worker has hundreds.

    Arguments go by name. `*args` is one list under its name, and `**kwargs` is one object.
    """

    def __init__(
        self, job: str, function: Callable[..., Any], defaults_from: "Parameters | None" = None
    ) -> None:
        self.job = job
        self._function = function
        self._defaults_from = defaults_from
        self.needs_digits = False
        """Whether its validator, once that is built, wants numbers as they were written."""

    @cached_property
    def takes_message(self) -> bool:
        first = next(iter(self._whole_signature.parameters.values()), None)
        if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
            return False
        # A name that is defined further down the module is no Message.
        with suppress(Exception):
            annotation = self._resolve(first.annotation)
            return Message in (annotation, get_origin(annotation))
        return False

    @cached_property
    def signature(self) -> inspect.Signature:
        """Without the message."""
        parameters = list(self._whole_signature.parameters.values())
        return inspect.Signature(parameters[1:] if self.takes_message else parameters)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        defaults: dict[str, Any] = {}
        for name, parameter in self.signature.parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                defaults[name] = ()
            elif parameter.kind is parameter.VAR_KEYWORD:
                defaults[name] = {}
            elif parameter.default is not parameter.empty:
                defaults[name] = parameter.default
        return defaults | (self._defaults_from.defaults if self._defaults_from else {})

    def adapter(self) -> Any:
        """A pydantic TypeAdapter, to write arguments with."""
        self._check_annotations()
        from pydantic import TypeAdapter

        return TypeAdapter(self._schema)

    def read(self, data: Payload) -> dict[str, Any]:
        """The arguments that were sent, validated. Defaults are not among them."""
        self._check_annotations()
        # A body that is no JSON is left to the parser, which says so.
        with suppress(InvalidMessage):
            self._check_names((data.document or data.parse()).value)
        return self.validate(data)

    def validate(self, data: Payload) -> dict[str, Any]:
        """As `read`, but any argument may be missing."""
        parser = self._parser
        try:
            arguments: dict[str, Any] = parser.parse(data)
        except InvalidMessage as invalid:
            problem = str(invalid)
        except RecursionError:
            problem = "Expected the arguments to be less deeply nested."
        else:
            return arguments
        raise InvalidArgument(problem)

    def call(self, message: Message[dict[str, Any]]) -> Any:
        bound = inspect.BoundArguments(self.signature, message.body)
        first = (message,) if self.takes_message else ()
        return self._function(*first, *bound.args, **bound.kwargs)

    def _check_annotations(self) -> None:
        """Builds the validator, or says which annotation is wrong."""
        self.needs_digits = self._parser.exact

    @cached_property
    def _whole_signature(self) -> inspect.Signature:
        return inspect.signature(self._function)

    @cached_property
    def _schema(self) -> Any:
        names = self.signature.parameters
        return arguments_type(self.job, {name: self._annotation(name) for name in names})

    @cached_property
    def _parser(self) -> BodyParser:
        schema = self._schema
        with suppress(ConfigurationError):
            return body_parser(schema)
        # One at a time, to say which.
        for name in self.signature.parameters:
            try:
                body_parser(arguments_type(self.job, {name: self._annotation(name)}))
            except ConfigurationError as error:
                raise ConfigurationError(
                    f"pydantic cannot send the parameter {name} of the job {self.job}. Give it a "
                    "type that can be written as JSON. For a row of a database, pass its id."
                ) from error.__cause__
        return body_parser(schema)

    def _annotation(self, name: str) -> Any:
        parameter = self.signature.parameters[name]
        try:
            annotation = self._resolve(parameter.annotation)
        except Exception as error:
            raise ConfigurationError(
                f"The annotation of the parameter {name} of the job {self.job} cannot be read: "
                f"{error}. Import it at the top of the module, and not under TYPE_CHECKING."
            ) from None
        if parameter.kind is parameter.VAR_POSITIONAL:
            return tuple[annotation, ...]  # type: ignore[valid-type]
        if parameter.kind is parameter.VAR_KEYWORD:
            return dict[str, annotation]  # type: ignore[valid-type]
        return annotation | None if parameter.default is None else annotation

    def _resolve(self, annotation: Any) -> Any:
        if annotation is inspect.Parameter.empty:
            return Any
        names = getattr(inspect.unwrap(self._function), "__globals__", {})
        holder = SimpleNamespace(__annotations__={"value": annotation})
        return get_type_hints(holder, names, include_extras=True)["value"]

    def _check_names(self, sent: object) -> None:
        if not isinstance(sent, dict):
            raise InvalidArgument("Expected the job's data to be an object of arguments by name.")
        names = self.signature.parameters
        if unknown := [name for name in sent if name not in names]:
            shown = ", ".join(map(_shown, unknown[:_MOST_SHOWN_NAMES]))
            raise UnknownArgument(
                f"The job {self.job} has no parameter {shown}. It waits for a worker that has."
            )
        if missing := [name for name in names if name not in sent and name not in self.defaults]:
            raise MissingArgument(
                f"The job {self.job} was sent without {', '.join(missing)}. It waits for a worker "
                "that has a default for that."
            )


def arguments_type(job: str, annotations: Mapping[str, Any]) -> Any:
    """A TypedDict of the annotations, in which any argument may be left out."""
    try:
        import pydantic
    except ImportError:
        raise ConfigurationError(
            "Jobs need pydantic. Run `pip install pydantic`, and add it to the dependencies of the "
            "worker and of each program that enqueues."
        ) from None
    # pydantic needs this one before Python 3.12, and installs it.
    from typing_extensions import TypedDict

    fields = {name: NotRequired[annotation] for name, annotation in annotations.items()}
    make_type: Any = TypedDict
    schema = make_type(f"the arguments of {job}", fields)
    schema.__pydantic_config__ = pydantic.ConfigDict(title=schema.__name__)
    return schema


def load_pydantic() -> None:
    """Builds a validator, so that pydantic imports all that the first job's would need."""
    body_parser(arguments_type("", {"number": int, "text": str}))


def _shown(name: str) -> str:
    """A name from a body, which may be anything."""
    return name if name.isidentifier() and len(name) <= _LONGEST_SHOWN_NAME else "(not a name)"
