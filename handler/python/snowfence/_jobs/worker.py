"""`snowfence.Worker`: a Lambda handler that runs many jobs, each on a route of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, ParamSpec, TypeVar, Unpack, overload
from uuid import UUID

from snowfence._edge.backend import Backend
from snowfence._edge.links import Address, AwsLink, Link, Outgoing, stand_in_link
from snowfence._errors import ConfigurationError
from snowfence._jobs.blocks import Block
from snowfence._jobs.definition import Definition
from snowfence._jobs.job import Job
from snowfence._jobs.outgoing import DEFAULT_MAX_CHAIN, hashed, sqs_entry
from snowfence._jobs.sending import send
from snowfence._keywords import JobOptions, WorkerOptions, check_options, options_from, wait_rules
from snowfence._options import Route
from snowfence._read.event import Delivery
from snowfence._read.jobs import JobEvent, NotAJob, UnknownJob, read_job
from snowfence._read.message import Message
from snowfence._read.parameters import load_pydantic
from snowfence._run.mixed_calling import MixedCaller
from snowfence._run.user_code import Decorated, Target
from snowfence._wiring import (
    HANDLERS,
    BatchResponse,
    Connected,
    is_async,
    refuse_managed_instances,
    threads_for,
)

P = ParamSpec("P")
R = TypeVar("R")


class Worker:
    """A Lambda handler for many kinds of job. `@worker.job` adds one. Making it calls nothing.

    Args:
        queue: The module's `name`, which also finds `name.fifo`, or the queue's URL.
        concurrency: How many jobs (on FIFO, groups) run at once.
        fifo_hold: Whether a FIFO job that is out of attempts holds up its group.
        max_chain: The longest chain of jobs in which each enqueues the next. The default is 16.
        wait_on: For all jobs, exception classes that mean what `Wait` does, or a function.
        on_error: Called with each exception that fails a job, for Sentry and the like.
    """

    def __init__(self, queue: str, **options: Unpack[WorkerOptions]) -> None:
        check_options(options, WorkerOptions.__annotations__)
        self.__name__ = "worker"  # Decorators of Lambda handlers read it.
        self._address = Address(queue)
        self._aws = AwsLink(self._address)
        self._max_chain = options.get("max_chain", DEFAULT_MAX_CHAIN)
        self._wait_on = wait_rules(options.get("wait_on", ()))
        self._jobs: dict[str, Definition] = {}
        self._routes: list[Route] = []
        self._backend: Backend | None = None
        threads = threads_for(engine_options := options_from(options))
        self._caller = MixedCaller(self._call, has_threads=threads is not None)
        decorated = Decorated(
            target_of=self._target_of,
            routes=self._routes,
            decoding_runs_user_code=True,
            caller=self._caller,
            options=engine_options,
            threads=threads,
            on_error=options.get("on_error"),
        )
        self._connected = Connected(decorated, on_backend=self._use_backend)
        HANDLERS[self] = decorated
        # Another function may import this module just to enqueue.
        own_url = os.environ.get("SNOWFENCE_QUEUE_URL", "").removesuffix(".fifo")
        if own_url.endswith(f"/{self._address.name}") and self._connected.warm_up():
            # Or the first job would load pydantic on far less of a core.
            with suppress(ConfigurationError):
                load_pydantic()

    def __repr__(self) -> str:
        return f"Worker({self._address.text!r})"

    def __call__(self, event: Any, context: Any) -> BatchResponse:
        # Not when it is made: a program that only enqueues may run there.
        refuse_managed_instances()
        return self._connected.respond(event, context)

    @overload
    def job(self, function: Callable[P, R], /) -> Job[P, R]: ...
    @overload
    def job(self, /, **options: Unpack[JobOptions]) -> Callable[[Callable[P, R]], Job[P, R]]: ...
    def job(self, function: Any = None, /, **options: Any) -> Any:
        """Add a `def` or `async def` as a job. Returning means done, and raising fails it.

        A first parameter that is annotated `snowfence.Message` is given the message. It also takes
        `idempotency_key`, `on_conflict`, `wait_on`, `tenant` and the rates of `snowfence.handler`,
        for this job alone. A field there names an argument.

        Args:
            name: Its name in messages. The default is the function's. Set it to survive a rename.
            max_attempts: In place of the module's. With 1, the job is never held either.
            coalesce: Skip a job if one with equal arguments began after it was sent, and succeeded.
        """
        decorate = self._decorator(options)
        return decorate if function is None else decorate(function)

    def enqueue_on_exit(self) -> Block:
        """Collect what a `with` or `async with` block enqueues, and send it in batches at the end.

        Nothing is sent if the block raises. Put it around a transaction to send after the commit.
        """
        return Block()

    def cancel(self, job_id: str | UUID, /) -> bool:
        """Stop a job that was enqueued with a `run_after` of over 15 minutes.

        True means that it will not run. False means that Scheduler no longer has it, never had it,
        or is about to send it.
        """
        if not isinstance(job_id, str | UUID):
            raise TypeError(f"cancel takes enqueue(...).id, and was given {job_id!r:.60}.")
        try:
            # A database's column for UUIDs gives an id back with dashes.
            name = UUID(str(job_id).strip()).hex
        except ValueError:
            return False
        link = self._link()
        return not link.url().endswith(".fifo") and link.cancel(name)

    def _decorator(
        self, given: Mapping[str, Any], hook_of: Definition | None = None
    ) -> Callable[[Callable[..., Any]], Job[..., Any]]:
        check_options(given, JobOptions.__annotations__)

        def decorate(function: Callable[..., Any]) -> Job[..., Any]:
            if isinstance(function, Job):
                function = function._function  # One function under two names, or on two workers.
            definition = Definition(function, given, hook_of)
            if definition.name in self._jobs:
                raise ConfigurationError(
                    f"{self!r} already has a job named {definition.name}. Rename one of the "
                    'functions, or give one a name of its own: @worker.job(name="...").'
                )
            if hook_of:
                self._add_hook(hook_of, definition)
            self._jobs[definition.name] = definition
            self._routes.append(definition.route)
            self._caller.add(definition.name, is_async=is_async(function))
            self._connected.import_parts_for(definition.route)
            return Job(self, definition, function)

        return decorate

    def _add_hook(self, job: Definition, hook: Definition) -> None:
        if job.hook:
            raise ConfigurationError(
                f"The job {job.name} already has {job.hook.name} as its on_dead_letter. Do the "
                "work of both in one function."
            )
        index = self._routes.index(job.route)
        job.hook = hook
        job.route = self._routes[index] = job.route._replace(has_dead_letter_hook=True)

    def _target_of(self, delivery: Delivery) -> Target:
        try:
            event = read_job(delivery.raw_body, self._needs_digits)
        except NotAJob as refusal:
            return Target(Route(), partial(_raise, NotAJob, str(refusal)), ())
        if event is None:
            return Target(Route(), lambda *_: None, ())
        if (job := self._jobs.get(event.name)) is None:
            text = f"This worker has no job named {event.name}. It waits for a worker that has."
            route = Route(event.name, is_known=False)
            return Target(route, partial(_raise, UnknownJob, text), (), due_at=event.due_at)
        hook = partial(self._enqueue_hook, job.hook, event, delivery) if job.hook else None
        wait_on = self._wait_on + job.wait_on
        return Target(job.route, partial(job.decode, event), wait_on, hook, event.due_at)

    def _needs_digits(self, job: str) -> bool:
        return job in self._jobs and self._jobs[job].parameters.needs_digits

    def _call(self, message: Message[Any]) -> Any:
        assert message.job
        return self._jobs[message.job].parameters.call(message)

    def _enqueue_hook(self, hook: Definition, event: JobEvent, delivery: Delivery) -> None:
        """Passes on the arguments as they came, so that no validator has to run."""
        hook_id = hashed("on_dead_letter", event.default_key)
        entry = sqs_entry(hook.name, hook_id, event.data.text, delivery.group_id or hook.name, {})
        send([Outgoing(self._link(), hook_id, hook.name, event.data.parse().value, entry)])

    def _use_backend(self, backend: Backend) -> None:
        """In its own function, a worker enqueues to the queue that it reads."""
        if backend.stand_in:
            backend.stand_in.queue_names.add(self._address.name)
        elif backend is not self._backend and backend.settings.queue_url:
            self._backend = backend
            self._aws = AwsLink(Address(backend.settings.queue_url), backend.sqs)

    def _link(self) -> Link:
        if link := stand_in_link(self._address):
            return link
        if self._aws.pid != os.getpid():
            self._aws = self._aws.for_a_forked_child()
        return self._aws


def _raise(kind: type[Exception], text: str, *_: object) -> NoReturn:
    raise kind(text)
