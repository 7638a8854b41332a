op: torch.abs
inputs:
	x: {shape: [4]}
#< does not allow a tab here
