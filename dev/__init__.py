"""Tools for working on snowfence. Nothing here ships with the package."""
