"""From a case to its tensors."""
