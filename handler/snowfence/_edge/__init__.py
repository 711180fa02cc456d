"""All that touches the outside: the clock, SQS, DynamoDB, logs and metrics."""
