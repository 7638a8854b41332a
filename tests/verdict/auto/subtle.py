"""Faults that are small in each element, and kernels that round at every step. `mended` switches the faults off."""

import math

import numpy
import torch
import torch.nn.functional as F

mended = False


def pick(faulty, right):
    return right if mended else faulty


def attention(q, k, v):
    return torch.softmax(q @ k.mT / math.sqrt(q.shape[-1]), -1) @ v


def exact_attention(q, k, v):
    return attention(q.double(), k.double(), v.double()).to(q.dtype)


def attention_with_scale_off(q, k, v):
    return attention(q.float() * pick(1.025, 1), k.float(), v.float()).to(q.dtype)


def online_attention(q, k, v):
    """It keeps even the running sums in the dtype of its inputs."""
    top, total, out = torch.full_like(q[..., :1], -math.inf), 0, 0
    for keys, values in zip(k.split(32, -2), v.split(32, -2), strict=True):
        scores = q * q.new_tensor(q.shape[-1] ** -0.5) @ keys.mT
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True)).detach()
        weights, decay = (scores - new_top).exp(), (top - new_top).exp()
        total, out, top = total * decay + weights.sum(-1, keepdim=True), out * decay + weights @ values, new_top
    return out / total


def rms_norm(x, w):
    wide = x.double()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-5) * w).to(x.dtype)


def stepwise_rms_norm(x, w):
    return x / (x.square().sum(-1, keepdim=True) * x.new_tensor(1 / x.shape[-1]) + 1e-5).sqrt() * w


def rms_norm_that_truncates(x, w):
    wide = rms_norm(x.float(), w.float())
    return pick((wide.view(torch.int32) & -65536).view(torch.float32), wide).to(x.dtype)


def rms_norm_with_gain(x, w):
    return (rms_norm(x.float(), w.float()) * pick(1.015, 1)).to(x.dtype)


def layer_norm(x, w):
    return F.layer_norm(x, x.shape[-1:], w)


def affine_layer_norm(x, w):
    mean = x.mean(-1, keepdim=True)
    inverse = ((x - mean).square().mean(-1, keepdim=True) + 1e-5).rsqrt()
    return (x * inverse - mean * inverse) * w


def tanh_gelu(x):
    return F.gelu(x, approximate="tanh")


def stepwise_gelu(x):
    inner = x.new_tensor(math.sqrt(2 / math.pi)) * (x + x.new_tensor(0.044715) * x * x * x)
    return 0.5 * x * (1 + inner.tanh())


def stepwise_silu(x):
    return x * (1 + (-x).exp()).reciprocal()


def softmax(x):
    return x.softmax(-1)


def softmax_by_exp2(x):
    scaled = x * x.new_tensor(math.log2(math.e))
    powers = (scaled - scaled.amax(-1, keepdim=True).detach()).exp2()
    return powers * powers.sum(-1, keepdim=True).reciprocal()


def softmax_with_floor(x):
    return x.float().softmax(-1).clamp(min=pick(1e-7, 0)).to(x.dtype)


def upper(x):
    return torch.ones_like(x, dtype=torch.bool).triu(1)


def causal_scores(x):
    return (x - x.mean(-1, keepdim=True)).masked_fill(upper(x), 0)


def causal_scores_that_leak(x):
    return causal_scores(x.float()).masked_fill(upper(x), pick(1e-5, 0)).to(x.dtype)


def matmul_in_parts(a, b, parts=4):
    return sum(left @ right for left, right in zip(a.chunk(parts, 1), b.chunk(parts), strict=True))


def matmul_with_narrow_accumulator(a, b):
    return matmul_in_parts(a, b, pick(32, 1))


def quantise(x, top=127):
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-6) / 127
    return (x.float() / scale).round().clamp(-top, top).to(torch.int8)


def quantise_short_of_the_end(x):
    return quantise(x, pick(126, 127))


def stepwise_quantise(x):
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-6) / 127
    return (x / scale).round().clamp(-127, 127).to(torch.int8)


def quantise_with_rounded_scale(x):
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-6) / 127
    return (x.float() / scale.float()).round().clamp(-127, 127).to(torch.int8)


def sgd(x, w):
    return x * (1 - 2e-6) - 1e-3 * w


def sgd_without_decay(x, w):
    return x * pick(1, 1 - 2e-6) - 1e-3 * w


def leaky_relu_that_loses_nan(x):
    return pick(x.nan_to_num(), x).maximum(0.01 * pick(x.nan_to_num(), x))


def convolution(x, w):
    return F.conv1d(F.pad(x, (x.shape[-1] - 1, 0))[:, None], w.flip(0)[None, None])[:, 0]


def convolution_by_fft(x, w):
    size = 2 * x.shape[-1]
    product = torch.fft.rfft(x.double(), size) * torch.fft.rfft(w.double(), size)
    return torch.fft.irfft(product, size)[:, : x.shape[-1]].to(x.dtype)


def gated_sum(x, w):
    """The gate of the first step scales a state of zeros, so its gradient is exactly 0."""
    state = torch.zeros_like(x[:, 0])
    for step in range(x.shape[1]):
        state = state * w[step].sigmoid() + x[:, step]
    return state - state.mean()


def gated_sum_by_cumsum(x, w):
    logs = F.logsigmoid(w).cumsum(0)
    state = (x * logs[-1].exp() * (-logs).exp()).sum(-1)
    return state - state.mean()


def sinh_in_halves(x):
    half = (x / 2).exp()
    return half * (half / 2)


def attention_that_loses_nan(q, k, v):
    result = exact_attention(q, k, v)
    return pick(result.nan_to_num(), result)


def with_backward(x, forward, backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(context, upstream):
            return backward(*context.saved_tensors, upstream).to(upstream.dtype)

    return Function.apply(x)


def row_min(x):
    return x.amin(-1)


def _min_with_shares(x, shares):
    return with_backward(x, row_min, lambda x, upstream: upstream[:, None] * shares(x == x.amin(-1, keepdim=True)))


def min_with_a_middle_winner(x):
    return _min_with_shares(x, lambda tied: tied & (tied.cumsum(-1) == (tied.sum(-1, keepdim=True) + 1) // 2))


def min_that_pays_every_tie(x):
    return pick(_min_with_shares(x, lambda tied: tied), min_with_a_middle_winner(x))


def min_that_pays_no_tie(x):
    return pick(_min_with_shares(x, lambda tied: tied & (tied.sum(-1, keepdim=True) == 1)), row_min(x))


def min_of_thirds(x):
    return row_min(x / 3)


def min_of_thirds_that_pays_every_tie(x):
    return min_that_pays_every_tie(x / 3)


def largest_size(x):
    return x.abs().amax(-1)


def largest_size_that_pays_every_tie(x):
    return -min_that_pays_every_tie(-x.abs())


def maximum_that_pays_both(x, w):
    both = x * (x >= w) + w * (w >= x)
    return pick(both + (x.maximum(w) - both).detach(), torch.where(x > w, x, w))


def tanh_with_its_tail_cut_off(x):
    return with_backward(x, torch.tanh, lambda x, up: up * x.float().cosh() ** -2 * (x.abs() < pick(3, math.inf)))


def tanh_from_its_result(x):
    return with_backward(x, torch.tanh, lambda x, upstream: upstream * (1 - x.tanh() * x.tanh()))


def logsumexp_less_first(x):
    return x.float().logsumexp(-1).to(x.dtype) - x[:, 0]


def loss_that_drops_small_gradients(x):
    def backward(x, upstream):
        weights = x.float().softmax(-1)
        return upstream[:, None] * weights * (weights > pick(2e-4, -1))

    return with_backward(x, lambda x: x.float().logsumexp(-1).to(x.dtype), backward) - x[:, 0]


def layer_norm_with_a_narrow_mean(x, w):
    centred = x.float() - pick(x, x.float()).mean(-1, keepdim=True)
    return (centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * w).to(x.dtype)


def log_softmax(x):
    return x.log_softmax(-1)


def log_softmax_with_a_narrow_total(x):
    return (x.float() - pick(x, x.float()).logsumexp(-1, keepdim=True)).to(x.dtype)


def rectified_product(a, b):
    return (a @ b).relu()


def rectified_product_that_loses_nan(a, b):
    return pick(torch.where(a @ b > 0, a @ b, 0), rectified_product(a, b))


def count_of_bad_values(x):
    return (~x.isfinite()).sum(-1)


def count_that_misses_nan(x):
    return pick(x.isinf(), ~x.isfinite()).sum(-1)


def with_zero_point(x):
    return ((x.float() / 0.1).round() + 3).clamp(-128, 127).to(torch.int8)


def stepwise_with_zero_point(x):
    return ((x * (1 / x.new_tensor(0.1))).round() + 3).clamp(-128, 127).to(torch.int8)


def zero_point_after_flooring(x):
    return (pick(torch.floor, torch.round)(x.float() / 0.1) + 3).clamp(-128, 127).to(torch.int8)


def cross_entropy_of_sigmoid(x):
    return F.binary_cross_entropy(x.sigmoid(), torch.full_like(x, 0.25), reduction="none")


def cross_entropy_of_stepwise_sigmoid(x):
    return F.binary_cross_entropy(1 / (1 + (-x).exp()), torch.full_like(x, 0.25), reduction="none")


def middle_pixel(x):
    return F.interpolate(x[None], 1, mode="linear")[0]


def middle_pixel_by_division(x):
    place = 0.5 / (1 / torch.tensor(float(x.shape[1]))) - 0.5
    left = int(place)
    return torch.lerp(x[:, left], x[:, min(left + 1, x.shape[1] - 1)], place - left)[:, None]


def decaying_sums(x, w):
    state, states = torch.zeros_like(x[:, 0]), []
    for step in range(x.shape[1]):
        state = state * w[step].exp() + x[:, step]
        states.append(state)
    return torch.stack(states, 1)


def decaying_sums_in_one_chunk(x, w):
    logs = w.cumsum(0)
    return x @ (logs - logs[:, None]).masked_fill(upper(logs.expand(len(w), -1)).T, -math.inf).exp()


def decaying_sums_with_a_late_gate(x, w):
    return decaying_sums_in_one_chunk(x, w * pick(1.001, 1))


def exp_sums(x):
    return x.exp().sum(-1)


def exp_sums_by_an_unseen_kernel(x):
    """It writes its result as a Triton kernel does, and computes in float32 whatever it is given."""
    result = x.new_empty(len(x))
    result.numpy()[:] = numpy.exp(x.numpy().astype(numpy.float32)).cumsum(-1)[:, -1]
    return result


def ninth_decile_by_numpy(x):
    return torch.from_numpy(numpy.quantile(x.double().numpy(), 0.9, axis=-1)).to(x.dtype)


def ninth_decile(x):
    return x.quantile(0.9, -1)


def best_score(a, b):
    return (a @ b).amax(-1)


def first_best_score(a, b):
    return (a @ b).max(-1).values


def twice_gated(x, w):
    return x * x.sigmoid() * w.sigmoid()


def twice_gated_without_its_tail(x, w):
    return twice_gated(x.float(), w.float()).to(x.dtype) * (x > pick(-8, -math.inf))


def routing(a, b):
    return (a @ b).softmax(-1)


def routing_that_cleans_its_gradient(a, b):
    return routing(with_backward(a, torch.clone, lambda a, upstream: pick(upstream.nan_to_num(), upstream)), b.detach())
