"""Runs the reference, and says what it expects of the op."""
