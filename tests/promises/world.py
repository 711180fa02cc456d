"""The test kit's queue, with misbehaving messages, failing AWS calls and a journal."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

import snowfence
from snowfence._edge.ledger import item_id_for
from snowfence.testing import Queue

FOREVER = 10**6
HEALTHY = ("quick", "slow", "flaky")
# The reason that each kind must be dead-lettered with, where it can be interrupted.
DOOMED = {
    "poison": "exhausted",
    "retry": "exhausted",
    "reject": "rejected",
    "garbled": "rejected",
    "hang": "timed_out",
    "stubborn_hang": "crashed",
    "crash": "crashed",
    "key_function_crash": "crashed",
}
FAULTS = ("refused", "reply_lost", "retried", "entry_fails", "die_before", "die_after")


@dataclass(frozen=True)
class Spec:
    kind: str
    key: str
    group: str | None = None


class World(Queue):
    """`faults` maps a service and the number of a call to it to what goes wrong."""

    def __init__(self, mode="plain", faults=None, backstop=None, fifo_stop="group", **options):
        self.has_ledger = options.get("ledger", True)
        self.interruptible = mode == "plain"

        async def work_async(message):
            self._work(message)

        decorate = snowfence.handler(
            body=dict,
            idempotency_key=self._key if self.has_ledger else None,
            concurrency=3 if mode == "threads" else 1,
            fifo_stop=fifo_stop,
        )
        super().__init__(decorate(work_async if mode == "async" else self._work), **options)
        if backstop:
            self._source.max_receive_count = backstop
        self.faults = faults or {}
        self.calls = Counter()
        self.memory_store = self._store
        self._sqs = _Unreliable(self, "sqs", self._sqs)
        self._store = self._store and _Unreliable(self, "ledger", self._store)
        self.specs = {}
        self.starts = defaultdict(list)
        self.finished_keys = Counter()
        self.finished_ids = Counter()
        self.running_keys = set()
        self.broken = []
        self.down_until = 0
        self.meanwhile = lambda: None

    def add(self, spec):
        body = "{not json" if spec.kind == "garbled" else json.dumps({"key": spec.key})
        sent = self.send(body, group=spec.group)
        self.specs[sent.id] = spec
        return sent.id

    def letters(self):
        return {letter.message_id: letter for letter in self.dead_letters}

    def expected_reason(self, kind):
        return "crashed" if kind == "hang" and not self.interruptible else DOOMED[kind]

    def is_finished(self, message_id):
        if self.has_ledger:
            return self.finished_keys[self.specs[message_id].key] > 0
        return self.finished_ids[message_id] > 0

    def _invoke(self, records):
        # Only order within a FIFO group is certain. Fresh messages first is the worst case.
        if not self._source.fifo:
            records.sort(key=lambda record: int(record["attributes"]["ApproximateReceiveCount"]))
        super()._invoke(records)

    def _key(self, message):
        if self.specs[message.id].kind == "key_function_crash":
            self.crash()
        return message.body["key"]

    def _work(self, message):
        process, spec = message.context, self.specs[message.id]
        if not process.alive:
            return
        self._check_start(message, spec)
        self.starts[message.id].append((self.elapsed_seconds, message.attempt))
        self.running_keys.add(spec.key)
        try:
            self.meanwhile()
            self._behave(message, spec.kind)
        finally:
            self.running_keys.discard(spec.key)
        if process.alive:
            self.finished_keys[spec.key] += 1
            self.finished_ids[message.id] += 1

    def _behave(self, message, kind):
        if self.elapsed_seconds < self.down_until:
            raise ConnectionError("outage")
        if kind == "poison" or (kind == "flaky" and len(self.starts[message.id]) == 1):
            raise ValueError(kind)
        if kind == "retry":
            raise snowfence.Retry(after_seconds=30)
        if kind == "reject":
            raise snowfence.Reject("never")
        if kind == "crash":
            self.crash()
        if kind == "stubborn_hang":
            try:
                self.sleep(FOREVER)
            finally:
                self.sleep(FOREVER)
        self.sleep({"hang": FOREVER, "slow": 16}.get(kind, 0.1))

    def _check_start(self, message, spec):
        if self.has_ledger:
            entry = self.memory_store.entries.get(item_id_for(self._source.name, spec.key))
            if spec.key in self.running_keys:
                self.broken.append(f"P7: {spec.key} runs twice at once")
            if entry and entry.done:
                self.broken.append(f"P7: {spec.key} runs though it is recorded as done")
        if self._source.fifo:
            letters = self.letters()
            for earlier_id, earlier in self.specs.items():
                if earlier_id == message.id:
                    break
                settled = self.is_finished(earlier_id) or earlier_id in letters
                if earlier.group == spec.group and not settled:
                    self.broken.append(f"P3: {message.id} starts before {earlier_id} is settled")


class _Unreliable:
    def __init__(self, world, name, service):
        self.world, self.name, self.service = world, name, service

    def __getattr__(self, action):
        def call(*arguments, **request):
            method = getattr(self.service, action)
            self.world.calls[self.name] += 1
            fault = self.world.faults.get((self.name, self.world.calls[self.name]))
            if fault == "entry_fails" and request:
                first, *others = request["Entries"]
                reply = method(**request | {"Entries": others}) if others else {}
                refusal = {"Id": first["Id"], "Code": "InternalError", "SenderFault": False}
                return reply | {"Failed": [refusal, *reply.get("Failed", [])]}
            if fault in ("retried", "reply_lost", "die_after"):
                method(*arguments, **request)
            if fault in (None, "retried"):
                return method(*arguments, **request)
            if fault.startswith("die"):
                self.world._process._ends_at = 0
            raise ConnectionError(fault)

        return call
