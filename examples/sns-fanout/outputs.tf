output "topic_arn" {
  description = "The topic to publish to."
  value       = aws_sns_topic.signups.arn
}

output "dead_letter_queue_urls" {
  description = "Each worker's dead-letter queue."
  value       = { for key, worker in module.worker : key => worker.dead_letter_queue_url }
}

output "log_group_names" {
  description = "Each worker's log group."
  value       = { for key, worker in module.worker : key => worker.log_group_name }
}
