"""The benchmark: snowfence beside Powertools' batch and idempotency utilities."""
