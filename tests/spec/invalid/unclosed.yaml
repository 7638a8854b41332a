op: torch.abs
dtype: [float32, float16
#      ^ close the `[`
device: cpu
