"""From merged trees to the model, with the checks that a schema cannot make."""
