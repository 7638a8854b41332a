# A window of K columns that slides along the last dim.
extends: _image.yaml
dims: {K: 1..4, Stride: 1..3, Pad: 0..2}
where: [2 * Pad <= K, K <= W + 2 * Pad]
