name: upsample_reads_past_row.good
op: upsample_reads_past_row.py:good
reference: upsample_reads_past_row.py:reference
dims: {C: 1..8, L: 1..1024}
inputs:
  x: {shape: [C, L]}
dtype: [float32, float16, bfloat16]
---
name: upsample_reads_past_row.bad
op: upsample_reads_past_row.py:bad
reference: upsample_reads_past_row.py:reference
dims: {C: 1..8, L: 1..1024}
inputs:
  x: {shape: [C, L]}
dtype: [float32, float16, bfloat16]
