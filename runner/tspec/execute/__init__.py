"""Runs one case inside a worker: it is prepared, called, checked in order, and its faults are blamed."""
