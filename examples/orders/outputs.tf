output "queue_url" {
  description = "URL to send orders to."
  value       = module.orders.queue_url
}

output "queue_name" {
  description = "The queue's name."
  value       = module.orders.queue_name
}

output "dead_letter_queue_url" {
  description = "Where orders that cannot be processed end up."
  value       = module.orders.dead_letter_queue_url
}

output "dead_letter_queue_name" {
  description = "The dead-letter queue's name."
  value       = split(":", module.orders.dead_letter_queue_arn)[5]
}

output "function_name" {
  description = "The function's name."
  value       = module.orders.function_name
}

output "log_group_name" {
  description = "The function's log group."
  value       = module.orders.log_group_name
}

output "ledger_table_name" {
  description = "The table that records attempts and finished orders."
  value       = module.orders.ledger_table_name
}

output "timing" {
  description = "The timings in force, given or derived."
  value       = module.orders.timing
}
