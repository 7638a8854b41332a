"""From bytes to trees of values that know their place, checked against the schema and merged."""
