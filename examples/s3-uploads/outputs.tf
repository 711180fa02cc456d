output "bucket" {
  description = "The bucket to upload to."
  value       = aws_s3_bucket.uploads.id
}

output "queue_url" {
  description = "The queue that the bucket notifies."
  value       = module.uploads.queue_url
}

output "dead_letter_queue_url" {
  description = "Where notifications that cannot be processed end up."
  value       = module.uploads.dead_letter_queue_url
}

output "log_group_name" {
  description = "The function's log group."
  value       = module.uploads.log_group_name
}
