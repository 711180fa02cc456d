variable "name" {
  type        = string
  description = "The function's name."
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{1,64}$", var.name))
    error_message = "name is \"${var.name}\". Set it to at most 64 letters, digits, hyphens and underscores."
  }
}

variable "source_dir" {
  type        = string
  description = "Folder to zip and deploy. A snowfence handler also gets snowfence, Powertools and pydantic as layers."
  default     = null
}

variable "package" {
  type        = string
  description = "Path of a zip or jar to deploy as it is."
  default     = null
}

variable "package_s3" {
  type        = object({ bucket = string, key = string, version_id = optional(string) })
  description = "A zip or jar in S3 to deploy as it is. A new key or version_id deploys new code."
  default     = null
}

variable "image_uri" {
  type        = string
  description = "Container image in ECR to deploy."
  default     = null
}

variable "handler" {
  type        = string
  description = "The function's entry point."
  default     = "app.handler"
  nullable    = false
}

variable "runtime" {
  type        = string
  description = "Lambda runtime."
  default     = "python3.13"
  nullable    = false
}

variable "architecture" {
  type        = string
  description = "Instruction set: arm64 or x86_64."
  default     = "arm64"
  nullable    = false
}

variable "layers" {
  type        = list(string)
  description = "ARNs of further layer versions. Their files win over those of the module's layers."
  default     = []
  nullable    = false
}

variable "powertools_layer_arn" {
  type        = string
  description = "Pins the Powertools layer that goes with source_dir. By default, AWS's latest."
  default     = null
}

variable "uses_snowfence" {
  type        = bool
  description = "Whether the handler is a @snowfence.handler."
  nullable    = false
}

variable "memory_mb" {
  type        = number
  description = "The function's memory, which also sets its share of CPU."
  default     = 256
  nullable    = false
}

variable "timeout_seconds" {
  type        = number
  description = "Time the function gets for one whole batch."
  default     = 30
  nullable    = false
}

variable "reserved_concurrency" {
  type        = number
  description = "Concurrency set aside for the function."
  default     = null
}

variable "environment" {
  type        = map(string)
  description = "Environment variables, the SNOWFENCE_* settings among them."
  default     = {}
  nullable    = false
}

variable "policy_documents" {
  type        = list(string)
  description = "IAM policies, as JSON, for the ledger and for what the handler's own code calls."
  default     = []
  nullable    = false
}

variable "permissions_boundary_arn" {
  type        = string
  description = "Permissions boundary of the function's role."
  default     = null
}

variable "subnet_ids" {
  type        = list(string)
  description = "Subnets to run the function in. A snowfence handler needs a route from them to SQS and DynamoDB."
  default     = []
  nullable    = false
}

variable "security_group_ids" {
  type        = list(string)
  description = "The function's security groups, with subnet_ids."
  default     = []
  nullable    = false
}

variable "log_retention_days" {
  type        = number
  description = "How long the function's logs are kept; 0 is for ever."
  default     = 30
  nullable    = false
}

variable "kms_key_arn" {
  type        = string
  description = "Customer KMS key for the environment variables. By default, Lambda's own key encrypts them."
  default     = null
}

variable "tags" {
  type        = map(string)
  description = "Tags for the function, its role and its log group."
  default     = {}
  nullable    = false
}
