"""From failed cases to their causes. Nothing here imports torch."""
