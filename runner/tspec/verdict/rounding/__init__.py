"""`tolerance: auto`: how far rounding alone can move each element of a result."""
