"""`snowfence status` and `snowfence check`: a live pipeline, seen from outside."""
