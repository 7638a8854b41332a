name: pasted
op: torch.abs
# ^ no-break space
