"""SQS -> Lambda workers in which a bad message costs only itself."""

from importlib import import_module
from typing import TYPE_CHECKING

from snowfence._errors import (
    ConfigurationError,
    Reject,
    Retry,
    SnowfenceError,
    UnexpectedEventError,
    Wait,
)
from snowfence._handler import batch_handler, handler
from snowfence._read.message import Message
from snowfence._wiring import BatchResponse, LambdaHandler

# Imported on first use, so that a plain handler starts no slower for them.
_MODULES = {
    "EnqueueError": "_jobs.sending",
    "Enqueued": "_jobs.job",
    "Job": "_jobs.job",
    "S3Object": "_read.envelopes",
    "Worker": "_jobs.worker",
    "forward": "_forward.handler",
}

if TYPE_CHECKING:
    from snowfence._forward.handler import forward
    from snowfence._jobs.job import Enqueued, Job
    from snowfence._jobs.sending import EnqueueError
    from snowfence._jobs.worker import Worker
    from snowfence._read.envelopes import S3Object
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'snowfence' has no attribute {name!r}")
        return getattr(import_module(f"snowfence.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_MODULES]


__version__ = "0.4.0"

__all__ = [
    "BatchResponse",
    "ConfigurationError",
    "EnqueueError",
    "Enqueued",
    "Job",
    "LambdaHandler",
    "Message",
    "Reject",
    "Retry",
    "S3Object",
    "SnowfenceError",
    "UnexpectedEventError",
    "Wait",
    "Worker",
    "batch_handler",
    "forward",
    "handler",
]
