"""Specs as pytest items."""
