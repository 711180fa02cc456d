import os
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)

from . import work

logger = Logger(service="orders")
metrics = Metrics(namespace="Orders", service="orders")
processor = BatchProcessor(event_type=EventType.SQS)
config = IdempotencyConfig(event_key_jmespath="order_id")
store = DynamoDBPersistenceLayer(table_name=os.environ["BENCH_TABLE"])
charge_once = idempotent_function(
    work.charge, data_keyword_argument="order", config=config, persistence_store=store
)


def record_handler(record: SQSRecord) -> None:
    charge_once(order=record.json_body)
    metrics.add_metric("Charged", MetricUnit.Count, 1)


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: Any) -> object:
    config.register_lambda_context(context)
    return process_partial_response(event, record_handler, processor, context)
