"""What becomes of a message, as values and pure functions."""
