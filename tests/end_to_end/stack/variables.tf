variable "max_attempts" {
  type        = number
  description = "Passed to examples/orders."
}

variable "retry_window_seconds" {
  type        = number
  description = "Passed to examples/orders."
}

variable "timeout_seconds" {
  type        = number
  description = "Passed to examples/orders."
}

variable "visibility_timeout_seconds" {
  type        = number
  description = "Passed to examples/orders."
}

variable "powertools_layer_arn" {
  type        = string
  description = "The Powertools layer that was published to the emulator."
}
