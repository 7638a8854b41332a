name: gru_cell_bias_outside_reset.good
op: gru_cell_bias_outside_reset.py:good
reference: gru_cell_bias_outside_reset.py:reference
dims: {B: 1..8, I: 1..64, H: 1..64}
init: {input_size: I, hidden_size: H}
inputs:
  x: {shape: [B, I]}
  h: {shape: [B, H]}
dtype: [float32, float16, bfloat16]
---
name: gru_cell_bias_outside_reset.bad
op: gru_cell_bias_outside_reset.py:bad
reference: gru_cell_bias_outside_reset.py:reference
dims: {B: 1..8, I: 1..64, H: 1..64}
init: {input_size: I, hidden_size: H}
inputs:
  x: {shape: [B, I]}
  h: {shape: [B, H]}
dtype: [float32, float16, bfloat16]
