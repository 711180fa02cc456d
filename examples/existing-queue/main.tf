locals {
  name = "${trimsuffix(var.queue_name, ".fifo")}-worker"
}

data "aws_sqs_queue" "source" {
  name = var.queue_name
}

data "aws_sqs_queue" "dead_letter" {
  name = var.dead_letter_queue_name
}

module "ledger" {
  source = "../../modules/ledger"

  name = local.name
}

module "function" {
  source = "../../modules/function"

  name             = local.name
  source_dir       = "${path.module}/src"
  uses_snowfence   = true
  policy_documents = [module.ledger.policy_json]

  environment = merge(module.ledger.environment, {
    SNOWFENCE_QUEUE_URL             = data.aws_sqs_queue.source.url
    SNOWFENCE_DEAD_LETTER_QUEUE_URL = data.aws_sqs_queue.dead_letter.url
  })
}

module "mapping" {
  source = "../../modules/mapping"

  queue_arn             = data.aws_sqs_queue.source.arn
  dead_letter_queue_arn = data.aws_sqs_queue.dead_letter.arn
  function_arn          = module.function.function_arn
  role_name             = module.function.role_name
  uses_snowfence        = true
}

module "monitoring" {
  source = "../../modules/monitoring"

  name                   = local.name
  queue_name             = var.queue_name
  dead_letter_queue_name = var.dead_letter_queue_name
  function_name          = module.function.function_name
  log_group_name         = module.function.log_group_name
  mapping_uuid           = module.mapping.mapping_uuid
  uses_snowfence         = true
  age_alarm_seconds      = 2700
}
