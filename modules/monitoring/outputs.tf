output "alarm_arns" {
  description = "The alarms' ARNs, by what each watches."
  value       = { for key, alarm in merge(aws_cloudwatch_metric_alarm.metric, aws_cloudwatch_metric_alarm.expression) : key => alarm.arn }
}

output "dashboard_name" {
  description = "The CloudWatch dashboard's name."
  value       = aws_cloudwatch_dashboard.worker.dashboard_name
}
