name: aten.constant_pad_nd
op: torch.ops.aten.constant_pad_nd.default
extends: ../_tensor.yaml
dims: {Left: 0..4, Right: 0..4}
variants:
  - {name: nothing, inputs: {pad: []}}
  - {name: last_dim, dims: {S: {rank: 1..4}}, inputs: {pad: [Left, Right]}}
  - {name: two_dims, dims: {S: {rank: 2..4}}, inputs: {pad: [Left, 0, 1, Right], value: 1}}
  - {name: cropped, dims: {S: {rank: 1..4, size: 5..9}}, inputs: {pad: [{expr: -Left}, Right], value: 1}}
---
name: aten.reflection_pad1d
op: torch.ops.aten.reflection_pad1d.default
extends: _pad.yaml
where: max(Left, Right) < W
inputs:
  x: {shape: [Batch..., C, W]}
  padding: [Left, Right]
---
name: aten.reflection_pad2d
op: torch.ops.aten.reflection_pad2d.default
extends: _pad.yaml
dims: {H: 1..6, Top: 0..3, Bottom: 0..3}
where: max(Left, Right) < W and max(Top, Bottom) < H
inputs:
  x: {shape: [Batch..., C, H, W]}
  padding: [Left, Right, Top, Bottom]
---
name: aten.reflection_pad3d
op: torch.ops.aten.reflection_pad3d.default
extends: _pad.yaml
dims: {D: 1..4, H: 1..6, Top: 0..3, Bottom: 0..3, Front: 0..2, Back: 0..2}
where: max(Left, Right) < W and max(Top, Bottom) < H and max(Front, Back) < D
inputs:
  x: {shape: [Batch..., C, D, H, W]}
  padding: [Left, Right, Top, Bottom, Front, Back]
---
name: aten.replication_pad2d
op: torch.ops.aten.replication_pad2d.default
extends: _pad.yaml
dims: {H: 1..6, Top: 0..3, Bottom: 0..3}
inputs:
  x: {shape: [Batch..., C, H, W]}
  padding: [Left, Right, Top, Bottom]
---
name: aten.replication_pad3d
op: torch.ops.aten.replication_pad3d.default
extends: _pad.yaml
dims: {D: 1..4, H: 1..6, Top: 0..3, Bottom: 0..3, Front: 0..2, Back: 0..2}
inputs:
  x: {shape: [Batch..., C, D, H, W]}
  padding: [Left, Right, Top, Bottom, Front, Back]
