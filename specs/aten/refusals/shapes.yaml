name: aten.refuses.no_broadcast
extends: _refusal.yaml
inputs:
  x: {shape: [2, 3]}
  y: {shape: [4]}
variants:
  - {name: add.Tensor, op: torch.ops.aten.add.Tensor}
  - {name: sub.Tensor, op: torch.ops.aten.sub.Tensor}
  - {name: mul.Tensor, op: torch.ops.aten.mul.Tensor}
  - {name: div.Tensor, op: torch.ops.aten.div.Tensor}
  - {name: pow.Tensor_Tensor, op: torch.ops.aten.pow.Tensor_Tensor}
  - {name: remainder.Tensor, op: torch.ops.aten.remainder.Tensor}
  - {name: fmod.Tensor, op: torch.ops.aten.fmod.Tensor}
  - {name: atan2, op: torch.ops.aten.atan2.default}
  - {name: maximum, op: torch.ops.aten.maximum.default}
  - {name: minimum, op: torch.ops.aten.minimum.default}
  - {name: eq.Tensor, op: torch.ops.aten.eq.Tensor}
  - {name: ne.Tensor, op: torch.ops.aten.ne.Tensor}
  - {name: lt.Tensor, op: torch.ops.aten.lt.Tensor}
  - {name: le.Tensor, op: torch.ops.aten.le.Tensor}
  - {name: gt.Tensor, op: torch.ops.aten.gt.Tensor}
  - {name: ge.Tensor, op: torch.ops.aten.ge.Tensor}
  - {name: logical_and, op: torch.ops.aten.logical_and.default}
  - {name: logical_or, op: torch.ops.aten.logical_or.default}
  - {name: logical_xor, op: torch.ops.aten.logical_xor.default}
  - {name: clamp.Tensor, op: torch.ops.aten.clamp.Tensor}
  - {name: copy, op: torch.ops.aten.copy.default}
---
name: aten.refuses.wrong_size
extends: _refusal.yaml
inputs:
  x: {shape: [2, 3]}
variants:
  - {name: mm, op: torch.ops.aten.mm.default, inputs: {y: {shape: [2, 3]}}}
  - {name: bmm, op: torch.ops.aten.bmm.default, inputs: {x: {shape: [2, 3, 3]}, y: {shape: [1, 3, 3]}}}
  - {name: addmm, op: torch.ops.aten.addmm.default, inputs: {a: {shape: [3, 3]}, b: {shape: [3, 3]}}}
  - {name: view, op: torch.ops.aten.view.default, inputs: {size: [4, -1]}}
  - {name: expand, op: torch.ops.aten.expand.default, inputs: {size: [2, 4]}}
  - {name: repeat, op: torch.ops.aten.repeat.default, inputs: {repeats: [2]}}
  - {name: permute, op: torch.ops.aten.permute.default, inputs: {dims: [0, 0]}}
  - {name: flip, op: torch.ops.aten.flip.default, inputs: {dims: [0, -2]}}
  - {name: sum.dim_IntList, op: torch.ops.aten.sum.dim_IntList, inputs: {dims: [1, -1]}}
  - {name: split_with_sizes, op: torch.ops.aten.split_with_sizes.default, inputs: {sizes: [1, 2]}}
  - {name: topk, op: torch.ops.aten.topk.default, inputs: {k: 4}}
  - {name: slice.Tensor, op: torch.ops.aten.slice.Tensor, kwargs: {step: 0}}
  - {name: diagonal, op: torch.ops.aten.diagonal.default, kwargs: {dim1: 1, dim2: -1}}
  - {name: select_scatter, op: torch.ops.aten.select_scatter.default, inputs: {src: {shape: [2]}, dim: 0, index: 0}}
  - {name: slice_scatter, op: torch.ops.aten.slice_scatter.default, inputs: {src: {shape: [1, 3]}}}
  - {name: constant_pad_nd, op: torch.ops.aten.constant_pad_nd.default, inputs: {pad: [1]}}
  - {name: reflection_pad1d, op: torch.ops.aten.reflection_pad1d.default, inputs: {padding: [3, 0]}}
  - name: _cdist_forward
    op: torch.ops.aten._cdist_forward.default
    inputs: {y: {shape: [2, 4]}, p: 2, compute_mode: null}
  - name: native_layer_norm
    op: torch.ops.aten.native_layer_norm.default
    inputs: {normalized_shape: [2], weight: null, bias: null, eps: 1e-5}
---
name: aten.refuses.wrong_window
extends: _refusal.yaml
inputs:
  x: {shape: [1, 2, 3, 3]}
variants:
  - {name: avg_pool2d, op: torch.ops.aten.avg_pool2d.default, inputs: {kernel_size: [4, 4]}}
  - name: max_pool2d_with_indices
    op: torch.ops.aten.max_pool2d_with_indices.default
    inputs: {kernel_size: [2, 2]}
    kwargs: {padding: [2, 2]}
  - {name: reflection_pad2d, op: torch.ops.aten.reflection_pad2d.default, inputs: {padding: [0, 0, 3, 0]}}
  - {name: replication_pad2d, op: torch.ops.aten.replication_pad2d.default, inputs: {padding: [1, 1]}}
  - name: upsample_nearest2d.vec
    op: torch.ops.aten.upsample_nearest2d.vec
    inputs: {output_size: [0, 2], scale_factors: null}
  - name: upsample_bilinear2d.vec
    op: torch.ops.aten.upsample_bilinear2d.vec
    inputs: {output_size: [2, 2], align_corners: false, scale_factors: [2.0, 2.0]}
  - name: convolution
    op: torch.ops.aten.convolution.default
    inputs: {weight: {shape: [1, 3, 1, 1]}, bias: null, stride: [1], padding: [0], dilation: [1]}
    kwargs: {transposed: false, output_padding: [0], groups: 1}
---
name: aten.refuses.cat
op: torch.ops.aten.cat.default
extends: _refusal.yaml
variants:
  - {name: other_size, inputs: {tensors: [{shape: [2, 3]}, {shape: [2, 4]}]}}
  - {name: rank0, inputs: {tensors: [{shape: []}, {shape: []}]}}
---
name: aten.refuses.negative_size
extends: _refusal.yaml
inputs:
  size: [2, -1]
variants:
  - {name: empty.memory_format, op: torch.ops.aten.empty.memory_format}
  - {name: rand, op: torch.ops.aten.rand.default}
  - {name: randn, op: torch.ops.aten.randn.default}
  - {name: full, op: torch.ops.aten.full.default, inputs: {fill_value: 0}}
