"""The drill's function on Powertools' batch and idempotency utilities, at their safest."""

import os
from typing import Any

from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    SqsFifoPartialProcessor,
    process_partial_response,
)
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)

from dev.drill import work
from dev.drill.scenarios import Job

_standard = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
# Without this option, a failure also costs every other group in the batch a receive.
_fifo = SqsFifoPartialProcessor(skip_group_on_error=True)
_config = IdempotencyConfig(event_key_jmespath="key")
_store = DynamoDBPersistenceLayer(table_name=os.environ["DRILL_TABLE"])
_do_once = idempotent_function(
    work.do, data_keyword_argument="job", config=_config, persistence_store=_store
)


def _do(record: SQSRecord) -> None:
    _do_once(job=Job(**record.json_body))


def handler(event: dict[str, Any], context: Any) -> object:
    # So that the key of a run that was killed is free again when the message comes back.
    _config.register_lambda_context(context)
    fifo = event["Records"][0]["eventSourceARN"].endswith(".fifo")
    return process_partial_response(event, _do, _fifo if fifo else _standard, context)
