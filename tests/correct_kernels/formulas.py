"""Plain formulas in torch. Most compute in the input's dtype; those that call float() say so in their names."""

import math

import torch
import torch.nn.functional as F


def softmax(x, dim):
    e = (x - x.amax(dim, keepdim=True)).exp()
    return e / e.sum(dim, keepdim=True)


def softmax_float(x, dim):
    return softmax(x.float(), dim).to(x.dtype)


def log_softmax(x, dim):
    shifted = x - x.amax(dim, keepdim=True).detach()
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


def cross_entropy_float(logits, target, label_smoothing):
    log_p = log_softmax(logits.float(), 1)
    picked = log_p.gather(1, target[:, None])[:, 0]
    return -((1 - label_smoothing) * picked + label_smoothing * log_p.mean(1)).mean().to(logits.dtype)


def binary_cross_entropy(logits, target):
    zero = torch.zeros_like(logits)
    return (target * torch.logaddexp(zero, -logits) + (1 - target) * torch.logaddexp(zero, logits)).mean()


def huber(x, y, reduction, delta):
    gap = (x - y).abs()
    inner = gap.clamp_max(delta)
    loss = inner * (gap - inner / 2)
    return loss.mean() if reduction == "mean" else loss


def _standardise(x, dims, eps):
    centred = x - x.mean(dims, keepdim=True)
    return centred / (centred.square().mean(dims, keepdim=True) + eps).sqrt()


def layer_norm(x, shape, weight, bias, eps):
    return _standardise(x, tuple(range(-len(shape), 0)), eps) * weight + bias


def layer_norm_float(x, shape, weight, bias, eps):
    return layer_norm(x.float(), shape, weight.float(), bias.float(), eps).to(x.dtype)


def rms_norm_float(x, shape, weight, eps):
    h = x.float()
    h = h * torch.rsqrt(h.pow(2).mean(tuple(range(-len(shape), 0)), keepdim=True) + eps)
    return weight * h.to(x.dtype)


def group_norm_float(x, groups, weight, bias, eps):
    unit = _standardise(x.float().reshape(len(x), groups, -1), -1, eps).reshape(x.shape)
    return (unit * weight.float()[:, None, None] + bias.float()[:, None, None]).to(x.dtype)


def attention(q, k, v, is_causal=False, enable_gqa=False):
    if enable_gqa:
        k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return softmax(scores, -1) @ v


def attention_float(q, k, v, **options):
    return attention(q.float(), k.float(), v.float(), **options).to(q.dtype)


def conv2d(x, weight, bias, stride, padding):
    windows = F.pad(x, [padding] * 4).unfold(2, weight.shape[2], stride).unfold(3, weight.shape[3], stride)
    return torch.einsum("bchwij,ocij->bohw", windows, weight) + bias[:, None, None]


def conv_transpose1d(x, weight, stride):
    width = weight.shape[2]
    spread = F.pad(x[..., None], (0, stride - 1)).flatten(2)[..., : (x.shape[2] - 1) * stride + 1]
    windows = F.pad(spread, (width - 1, width - 1)).unfold(2, width, 1)
    return torch.einsum("bclk,cok->bol", windows, weight.flip(2))


def max_pool2d(x, size):
    return x.unfold(2, size, size).unfold(3, size, size).amax((-2, -1))


def avg_pool2d(x, size, stride):
    return x.unfold(2, size, stride).unfold(3, size, stride).mean((-2, -1))


def cumsum(x):
    return x @ x.new_ones(x.shape[-1], x.shape[-1]).triu()


def relu(x):
    return torch.maximum(x, torch.zeros_like(x))


def hardtanh(x, low, high):
    return torch.minimum(torch.maximum(x, x.new_tensor(low)), x.new_tensor(high))


def hardswish(x):
    return x * ((x + 3).clamp(0, 6) / 6)


def absolute(x):
    return torch.where(x >= 0, x, -x)


def row_max(x, dim):
    return x.sort(dim).values.select(dim, -1)


def gelu(x):
    return x * 0.5 * (1 + torch.erf(x / math.sqrt(2)))


def silu_float(x):
    return (x.float() / (1 + torch.exp(-x.float()))).to(x.dtype)


def mish(x):
    return x * torch.logaddexp(x, torch.zeros_like(x)).tanh()


def solve(a, b):
    q, r = torch.linalg.qr(a)
    return torch.linalg.solve_triangular(r, q.mH @ b, upper=True)


def dft(x):
    steps = torch.arange(x.shape[-1], dtype=torch.float64)
    angle = torch.outer(steps, steps) % len(steps) * (-2 * math.pi / len(steps))
    return x @ torch.polar(torch.ones_like(angle), angle).to(x.dtype)


class Lstm(torch.nn.LSTM):
    """One layer, step by step, on nn.LSTM's parameters."""

    def forward(self, x):
        h = c = x.new_zeros(x.shape[1], self.hidden_size)
        outputs = []
        for step in x:
            gates = step @ self.weight_ih_l0.t() + self.bias_ih_l0 + h @ self.weight_hh_l0.t() + self.bias_hh_l0
            i, f, g, o = gates.chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            outputs.append(h)
        return torch.stack(outputs), (h[None], c[None])


class Gru(torch.nn.GRU):
    """One layer, step by step, on nn.GRU's parameters."""

    def forward(self, x):
        h, outputs = x.new_zeros(x.shape[1], self.hidden_size), []
        for step in x:
            xr, xz, xn = F.linear(step, self.weight_ih_l0, self.bias_ih_l0).chunk(3, 1)
            hr, hz, hn = F.linear(h, self.weight_hh_l0, self.bias_hh_l0).chunk(3, 1)
            update = (xz + hz).sigmoid()
            h = (1 - update) * (xn + (xr + hr).sigmoid() * hn).tanh() + update * h
            outputs.append(h)
        return torch.stack(outputs), h[None]


class BatchNorm(torch.nn.BatchNorm2d):
    """Batch statistics only, on nn.BatchNorm2d's parameters."""

    def forward(self, x):
        return _standardise(x, (0, 2, 3), self.eps) * self.weight[:, None, None] + self.bias[:, None, None]


class EncoderLayer(torch.nn.TransformerEncoderLayer):
    """Post-norm and batch first, without dropout, on nn.TransformerEncoderLayer's parameters."""

    def forward(self, x):
        heads = self.self_attn
        packed = F.linear(x, heads.in_proj_weight, heads.in_proj_bias)
        q, k, v = packed.unflatten(-1, (3, heads.num_heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + heads.out_proj(attention(q, k, v).transpose(1, 2).flatten(2))
        x = layer_norm(x, x.shape[-1:], self.norm1.weight, self.norm1.bias, self.norm1.eps)
        x = x + self.linear2(self.linear1(x).relu())
        return layer_norm(x, x.shape[-1:], self.norm2.weight, self.norm2.bias, self.norm2.eps)
