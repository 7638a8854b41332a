"""Whether outputs are right."""
