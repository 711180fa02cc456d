variable "queue_name" {
  type        = string
  description = "The queue that you already have."
}

variable "dead_letter_queue_name" {
  type        = string
  description = "Its dead-letter queue."
}
