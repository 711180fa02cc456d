"""Counts the lines of each file uploaded to the bucket."""

import boto3
from aws_lambda_powertools import Logger

import snowfence

logger = Logger()
s3 = boto3.client("s3")


@snowfence.handler(envelope="s3")
def handler(message: snowfence.Message[list[snowfence.S3Object]]) -> None:
    for upload in message.body:
        content = s3.get_object(Bucket=upload.bucket, Key=upload.key)["Body"]
        lines = sum(1 for _ in content.iter_lines())
        logger.info("upload_counted", key=upload.key, lines=lines)
