output "orders" {
  description = "The outputs of examples/orders."
  value       = module.orders
}

output "signups" {
  description = "The outputs of examples/sns-fanout."
  value       = module.signups
}
