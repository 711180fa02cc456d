"""What `@worker.job` returns: the function, with the methods that enqueue it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, Self, TypeVar, Unpack, overload

from snowfence._edge.links import Outgoing
from snowfence._errors import InvalidMessage
from snowfence._jobs.arguments import InvalidJob
from snowfence._jobs.blocks import collect, open_block
from snowfence._jobs.definition import COALESCE_ON_FIFO, Definition
from snowfence._jobs.later import NO_DELAY_ON_FIFO, check_run_after, due_from
from snowfence._jobs.outgoing import new_id, next_in_chain, scheduler_entry, sqs_entry
from snowfence._jobs.sending import send, send_from_a_thread
from snowfence._keywords import JobOptions
from snowfence._read.jobs import CHAIN_FIELD, DUE_FIELD
from snowfence._read.keys import find_fields, find_tenant_field, spell_key
from snowfence._read.message import Message

if TYPE_CHECKING:
    from uuid import UUID

    from snowfence._jobs.worker import Worker

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_NEEDS_A_GROUP = (
    "It needs a group: use job.using(group=...).enqueue(...), or give the job a tenant."
)


@dataclass(frozen=True)
class Enqueued:
    """What `enqueue` returns."""

    id: str
    """The job's own id, which is `message.envelope["id"]` when it runs. It is not SQS's."""


class _TakesMessage(Protocol[Q]):
    def __call__(self, message: Message[Any], /, *args: Q.args, **kwargs: Q.kwargs) -> object: ...


class Job(Generic[P, R_co]):
    """A function that a worker runs. Calling it runs it here and now, and `enqueue` sends it."""

    def __init__(self, worker: Worker, definition: Definition, function: Callable[P, R_co]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._worker = worker
        self._definition = definition
        self._function = function
        self._group: str | None = None
        self._run_after: timedelta | datetime | None = None

    @property
    def name(self) -> str:
        return self._definition.name

    def __repr__(self) -> str:
        return f"Job({self.name!r})"

    def __reduce__(self) -> str:
        """By name, as a function is, so that a pool of processes can be given `job.enqueue`."""
        return self._function.__qualname__

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return self._function(*args, **kwargs)

    # On `self`, since overloads of the decorator would make mypy give Any in silence.
    @overload
    def enqueue(self: _TakesMessage[Q], /, *args: Q.args, **kwargs: Q.kwargs) -> Enqueued: ...
    @overload
    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Enqueued: ...
    def enqueue(self: Any, /, *args: Any, **kwargs: Any) -> Enqueued:
        """Send the job to its worker's queue, or hand it to the open `enqueue_on_exit` block.

        Raises `EnqueueError` if AWS does not take it, and `ValueError` for an argument that would
        not arrive as it was passed.
        """
        job = self._prepare(args, kwargs)
        if block := open_block():
            block.check(job)
        if not collect([job]):
            send([job])
        return Enqueued(job.id)

    @overload
    async def aenqueue(
        self: _TakesMessage[Q], /, *args: Q.args, **kwargs: Q.kwargs
    ) -> Enqueued: ...
    @overload
    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Enqueued: ...
    async def aenqueue(self: Any, /, *args: Any, **kwargs: Any) -> Enqueued:
        """As `enqueue`, without blocking the event loop."""
        import asyncio

        job = self._prepare(args, kwargs)
        if block := open_block():
            if block.must_look_up(job):
                await asyncio.to_thread(block.look_up, job.link)
            block.check(job)
        if not collect([job]):
            await send_from_a_thread([job])
        return Enqueued(job.id)

    def using(
        self,
        *,
        run_after: timedelta | datetime | None = None,
        group: str | int | UUID | None = None,
    ) -> Self:
        """The job with these settings, to enqueue.

        Args:
            run_after: A delay, counted from each `enqueue`, or a time with a time zone. The job
                never starts before then. Over 15 minutes, it needs the module's `jobs = true`.
            group: On a FIFO queue, the jobs of one group run in order. On a standard queue, SQS
                serves a quiet group before a flood. The default is the tenant, or the job's name.
        """
        job = object.__new__(type(self))
        vars(job).update(vars(self))
        if run_after is not None:
            check_run_after(run_after)
            job._run_after = run_after
        if group is not None:
            try:
                job._group = spell_key(group, "a group")
            except InvalidMessage as invalid:
                raise InvalidJob(str(invalid)) from None
        return job

    @overload
    def on_dead_letter(self, function: Callable[Q, R], /) -> Job[Q, R]: ...
    @overload
    def on_dead_letter(
        self, /, **options: Unpack[JobOptions]
    ) -> Callable[[Callable[Q, R]], Job[Q, R]]: ...
    def on_dead_letter(self, function: Any = None, /, **options: Any) -> Any:
        """Add a job with the same parameters, which is enqueued before this one is dead-lettered.

        It takes the options of `worker.job`.
        """
        decorate = self._worker._decorator(options, hook_of=self._definition)
        return decorate if function is None else decorate(function)

    def _prepare(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Outgoing:
        definition, name = self._definition, self.name
        data, arguments = definition.writer.write(args, kwargs)
        tenant = self._check_fields(arguments)
        link = self._worker._link()
        due = None if self._run_after is None else due_from(self._run_after, link.now())
        needs_scheduler = due is not None and due.needs_scheduler
        extensions: dict[str, object] = {DUE_FIELD: due.text} if due else {}
        # A loop that rests for so long runs up no bill, so it starts a new chain.
        if not needs_scheduler and (position := next_in_chain(name, self._worker._max_chain)) > 1:
            extensions[CHAIN_FIELD] = position
        group = self._group or tenant or name
        job_id, give_back_id = new_id(name, group, data)
        if definition.hook:
            # A job whose hook is too large to send could not be dead-lettered.
            sqs_entry(definition.hook.name, job_id, data.text, group, {})
        if needs_scheduler:
            entry = scheduler_entry(name, job_id, data.text, extensions)
        else:
            entry = sqs_entry(name, job_id, data.text, group, extensions)
        return Outgoing(
            link=link,
            id=job_id,
            job=name,
            arguments=arguments,
            entry=entry,
            not_for_fifo=self._why_not_for_fifo(tenant),
            give_back_id=give_back_id,
            due_at=due.at if due else 0,
            needs_scheduler=needs_scheduler,
        )

    def _why_not_for_fifo(self, tenant: str | None) -> str | None:
        if self._definition.route.coalesce:
            return COALESCE_ON_FIFO
        if self._run_after is not None:
            return NO_DELAY_ON_FIFO
        return None if self._group or tenant else _NEEDS_A_GROUP

    def _check_fields(self, sent: Mapping[str, Any]) -> str | None:
        """Refuses a job that the worker would find no key or tenant in. Returns its tenant."""
        definition = self._definition
        key_source, tenant_field = definition.key_source, definition.tenant_field
        arguments = definition.parameters.defaults | dict(sent)
        try:
            if key_source and not callable(key_source):
                find_fields(key_source, arguments)
            return find_tenant_field(tenant_field, arguments) if tenant_field else None
        except InvalidMessage as invalid:
            raise InvalidJob(f"The job {self.name} was not enqueued. {invalid}") from None
