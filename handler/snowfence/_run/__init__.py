"""One invocation: calls user code, and joins reading, deciding and the edge."""
