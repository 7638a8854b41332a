"""The spec library, as package data."""
