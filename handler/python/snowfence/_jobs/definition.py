"""One job of a worker: its function and its options, and how its messages are decoded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from snowfence._errors import ConfigurationError
from snowfence._jobs.arguments import ArgumentWriter
from snowfence._keywords import route_from, wait_rules
from snowfence._read.decoding import Decoded, Fetch, attributes_of
from snowfence._read.event import Delivery
from snowfence._read.fingerprints import canonical, fingerprint
from snowfence._read.jobs import LONGEST_NAME, JobEvent, own_key
from snowfence._read.keying import check_source, key_parts
from snowfence._read.keys import find_key, find_tenant_field
from snowfence._read.message import Message, Metric, Steps
from snowfence._read.parameters import Parameters
from snowfence._read.parsing import Payload, exact_json, parse_json
from snowfence._read.tenancy import LimitSources

COALESCE_ON_FIFO = "coalesce=True needs a standard queue, since a skipped job breaks the order."


class Definition:
    def __init__(
        self,
        function: Callable[..., Any],
        given: Mapping[str, Any],
        hook_of: Definition | None = None,
    ) -> None:
        self.name = _name_of(function, given)
        defaults_from = hook_of.parameters if hook_of else None
        self.parameters: Parameters = Parameters(self.name, function, defaults_from)
        self.writer = ArgumentWriter(self.parameters)
        self.route = route_from(given)._replace(job=self.name)
        self.wait_on = wait_rules(given.get("wait_on", ()))
        self.key_source = given.get("idempotency_key")
        self.tenant_field: str | None = given.get("tenant")
        self.hook: Definition | None = None
        self._limit_sources = LimitSources.among(given)
        self._check_sources()
        if hook_of:
            self._check_hook(hook_of)

    def decode(
        self,
        event: JobEvent,
        context: Any,
        metrics: list[Metric],
        steps: Steps,
        fetch: Fetch,
        delivery: Delivery,
    ) -> Decoded:
        if self.route.coalesce and delivery.fifo:
            raise ConfigurationError(COALESCE_ON_FIFO)
        sent = self.parameters.read(event.data)
        arguments = self.parameters.defaults | sent
        tenant = find_tenant_field(self.tenant_field, arguments) if self.tenant_field else None
        message = Message(
            body=arguments,
            attributes=attributes_of(event.contents, delivery),
            envelope=event.contents.fields,
            attempt=delivery.receive_count,
            context=context,
            key=event.default_key,
            job=self.name,
            tenant=tenant,
            _delivery=delivery,
            _metrics=metrics,
            _steps=steps,
        )
        mark = None
        if self.key_source or self.route.coalesce:
            # Before the user's function, which could change the arguments.
            content = self._content(event.data, sent)
            key = (
                find_key(self.key_source, message) if self.key_source else fingerprint("", content)
            )
            message = replace(message, key=own_key(self.name, key, tenant))
            mark = fingerprint(message.key, content)
        return Decoded(message, mark, 0, self._limit_sources.find(tenant))

    def _content(self, data: Payload, sent: Mapping[str, Any]) -> str:
        """The same text for equal arguments, whether or not a default was spelt out."""
        defaults = self.parameters.defaults
        if spelt_out := [
            name for name in sent if name in defaults and sent[name] == defaults[name]
        ]:
            document = parse_json(data.text, exact=True)
            for name in spelt_out:
                del document[name]
            data = Payload(exact_json(document))
        return canonical(data)

    def _check_sources(self) -> None:
        if self.route.coalesce and self.key_source is not None:
            raise ConfigurationError(
                f"The job {self.name} has coalesce=True, so its arguments are its key. Remove "
                "idempotency_key."
            )
        if not isinstance(self.tenant_field, str | None):
            raise ConfigurationError(
                f"tenant is {self.tenant_field!r}. For a job, name one of its arguments, such as "
                '"customer_id" or "order.customer_id".'
            )
        sources = [("idempotency_key", part) for part in key_parts(self.key_source)]
        for option, source in [*sources, ("tenant", self.tenant_field)]:
            check_source(option, source, dict, None)
            if isinstance(source, str):
                self._check_field(option, source.partition(".")[0])

    def _check_field(self, option: str, name: str) -> None:
        if name not in (names := self.parameters.signature.parameters):
            raise ConfigurationError(
                f"{option} names {name!r}, which is not a parameter of the job {self.name}. Use "
                f"one of: {', '.join(names)}."
            )

    def _check_hook(self, job: Definition) -> None:
        names = job.parameters.signature.parameters
        if set(self.parameters.signature.parameters) != set(names):
            raise ConfigurationError(
                f"{self.name} is given the arguments of {job.name}, so it needs the same "
                f"parameters: ({', '.join(names)})."
            )


def _name_of(function: Callable[..., Any], given: Mapping[str, Any]) -> str:
    if not callable(function) or isinstance(function, type):
        raise ConfigurationError(
            "@worker.job goes on a function, and takes its options by name: "
            '@worker.job(name="charge").'
        )
    name = given.get("name", getattr(function, "__name__", None))
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()) or (
        name != name.strip()
    ):
        raise ConfigurationError(
            f"The job's name is {name!r:.250}. Set name= to at most {LONGEST_NAME} printable "
            "characters, with no space at either end."
        )
    return name
