# A tensor may come from a .safetensors, .npy or .pt file, such as activations saved from a model.
op: torch.softmax
reference: references.py:softmax
inputs:
  x: {file: logits.safetensors, key: logits}
  dim: -1
