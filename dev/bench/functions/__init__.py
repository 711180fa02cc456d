"""What the benchmark deploys. Each `*_plain` and `*_idempotent` module is one function."""
