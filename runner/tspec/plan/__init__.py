"""From a spec to its cases. Nothing here imports torch."""
