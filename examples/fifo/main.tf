module "accounts" {
  source = "../.."

  name       = "accounts"
  source_dir = "${path.module}/src"
  fifo       = true

  # A failing message holds up its group, so give up on it after 2 minutes instead of 15.
  retry_window_seconds = 120
}
