"""Runs one case, inside a worker."""
