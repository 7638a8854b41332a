# An op that accumulates in floating point. Whether inf - inf turns up depends on the order, so values are finite.
extends: _base.yaml
dtype: [float32, float64, float16, bfloat16]
values: [normal, negative, ties, large, tiny, shifted]
