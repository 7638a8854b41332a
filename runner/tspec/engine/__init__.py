"""Runs cases in worker processes. Only the workers import torch."""
