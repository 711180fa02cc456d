output "function_name" {
  description = "The function's name."
  value       = module.function.function_name
}

output "log_group_name" {
  description = "The function's log group."
  value       = module.function.log_group_name
}
