name: sequences.attention
op: torch.nn.functional.scaled_dot_product_attention
reference: formulas.py:attention
dims: {B: 1..2, H: 1..4, T: 1..48, D: [8, 32]}
inputs:
  q: {shape: [B, H, T, D]}
  k: {shape: [B, H, T, D]}
  v: {shape: [B, H, T, D]}
kwargs: {is_causal: {one_of: [false, true]}}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: sequences.attention_formula
op: formulas.py:attention_float
reference: torch.nn.functional.scaled_dot_product_attention
dims: {B: 1..2, H: 1..4, T: 1..64, D: 1..64}
inputs:
  q: {shape: [B, H, T, D]}
  k: {shape: [B, H, T, D]}
  v: {shape: [B, H, T, D]}
kwargs: {is_causal: true}
dtype: [float32, float16, bfloat16]
---
name: sequences.attention_grouped
op: torch.nn.functional.scaled_dot_product_attention
reference: formulas.py:attention_float
dims: {G: 1..2, R: 1..4, T: 1..32, S: 1..128, D: [16, 64]}
inputs:
  q: {shape: [1, G * R, T, D]}
  k: {shape: [1, G, S, D]}
  v: {shape: [1, G, S, D]}
kwargs: {enable_gqa: true}
dtype: [float32, float16, bfloat16]
---
name: sequences.encoder_layer
op: torch.nn.TransformerEncoderLayer
reference: formulas.py:EncoderLayer
dims: {B: 1..3, T: 1..24}
init: {d_model: 32, nhead: 4, dim_feedforward: 64, dropout: 0.0, batch_first: true}
inputs:
  x: {shape: [B, T, 32]}
dtype: [float32, bfloat16, float64]
---
name: sequences.lstm
op: torch.nn.LSTM
reference: formulas.py:Lstm
dims: {T: 1..16, B: 1..4, I: 1..16, H: 1..16}
init: {input_size: I, hidden_size: H}
inputs:
  x: {shape: [T, B, I]}
dtype: [float32, float64]
grad: true
---
name: sequences.lstm_formula
op: formulas.py:Lstm
reference: torch.nn.LSTM
dims: {T: 1..16, B: 1..4, I: 1..16, H: 1..16}
init: {input_size: I, hidden_size: H}
inputs:
  x: {shape: [T, B, I]}
dtype: [float32, float64]
---
name: sequences.gru
op: torch.nn.GRU
reference: formulas.py:Gru
dims: {T: 1..12, B: 1..4, I: 1..16, H: 1..16}
init: {input_size: I, hidden_size: H}
inputs:
  x: {shape: [T, B, I]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: sequences.cumsum
op: torch.cumsum
reference: with_numpy.py:cumsum
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  dim: {dim_of: x}
dtype: [float32, float16, bfloat16, float64, complex64]
---
name: sequences.cumsum_backward
op: composed.py:cumsum
reference: formulas.py:cumsum
dims: {B: 1..8, N: 1..256}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: sequences.cumprod
op: torch.cumprod
reference: with_numpy.py:cumprod
dims: {B: 1..8, N: 1..64}
inputs:
  x: {shape: [B, N], range: [0.5, 1.5]}
  dim: -1
dtype: [float32, float16, bfloat16, float64]
---
name: sequences.logcumsumexp
op: torch.logcumsumexp
reference: with_numpy.py:logcumsumexp
dims: {B: 1..8, N: 1..512}
inputs:
  x: {shape: [B, N]}
  dim: -1
dtype: [float32, float16, bfloat16, float64]
