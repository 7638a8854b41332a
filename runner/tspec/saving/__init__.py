"""Saves a failed case as a regression spec, and as a script that needs only torch and the user's code."""
