extends: ../triton_kernels/_double.yaml
device: cuda
