output "mapping_uuid" {
  description = "The event source mapping's UUID."
  value       = aws_lambda_event_source_mapping.queue.uuid
}
