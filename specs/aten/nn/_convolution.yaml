extends: ../_floats.yaml
dims: {B: 0..2, Groups: 1..3, In: 1..4, Out: 1..4, W: 1..12, K: 1..3, Stride: 1..3, Pad: 0..2, Dilation: 1..2}
where: W + 2 * Pad > Dilation * (K - 1)
