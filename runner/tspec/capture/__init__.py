"""Captures real calls, and writes them as specs: for `tspec record` and `tspec locate`."""
