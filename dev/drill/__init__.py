"""The fault drill: real processes, really killed, against moto's SQS and DynamoDB."""
