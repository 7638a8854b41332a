# What every ATen spec starts from. A spec lists its own dtypes where the op has no CPU kernel for one of these.
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8, bool]
values: all
cases: 32
tags: [aten]
