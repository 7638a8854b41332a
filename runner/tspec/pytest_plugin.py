"""Makes specs collectable by pytest."""
